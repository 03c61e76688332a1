package app

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// CarrierRequest is the body of a call to the carrier. The script's scope and key are the parcel's reference.
type CarrierRequest struct {
	Script   *Script
	Deadline time.Time
}

// carrier is the client of a service that takes no keys.
type carrier struct {
	url  string
	http *http.Client
}

func (c carrier) book(ctx context.Context) (parcel string, err error) { return c.call(ctx, "/book") }

func (c carrier) find(ctx context.Context) (parcel string, found bool, err error) {
	parcel, err = c.call(ctx, "/find")
	return parcel, parcel != "", err
}

// call sends the deadline and does not give up at it, so a late request does arrive, and the carrier must refuse it.
func (c carrier) call(ctx context.Context, path string) (string, error) {
	deadline, _ := ctx.Deadline()
	body, err := json.Marshal(CarrierRequest{scriptOf(ctx), deadline})
	if err != nil {
		return "", err
	}
	response, err := c.http.Post(c.url+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the carrier refused: %s", text)
	}
	return string(text), err
}
