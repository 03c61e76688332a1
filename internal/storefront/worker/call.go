package worker

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

const callTimeout = 10 * time.Second

// call posts a message to a webhook. Every attempt has the same id and body. Its error is safe to store and to log.
func call(ctx context.Context, client *http.Client, webhook *shop.Webhook, message shop.Message) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := signedRequest(ctx, webhook, message)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		if e.Timeout() {
			return fmt.Errorf("the webhook did not answer within %v", callTimeout)
		}
		// The URL may hold a credential, and the cause may quote whatever the other side sent.
		return fmt.Errorf("the webhook could not be called: %.300q", e.Err.Error())
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered with status %d", response.StatusCode)
	}
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // So that the connection can be used again.
	return nil
}

// signedRequest follows the Standard Webhooks specification.
func signedRequest(ctx context.Context, webhook *shop.Webhook, message shop.Message) (*http.Request, error) {
	body, err := json.Marshal(struct {
		Type      string       `json:"type"`
		Timestamp time.Time    `json:"timestamp"`
		Data      shop.Message `json:"data"`
	}{"message.received", message.ReceivedAt, message})
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(webhook.Secret, "whsec_"))
	if err != nil {
		return nil, errors.New("the webhook's secret is not base64")
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", message.ID, now, body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the webhook's URL cannot be read")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", message.ID)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return request, nil
}
