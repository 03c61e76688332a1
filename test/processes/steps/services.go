package steps

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// services is the URL of everything outside the shop. Only its payment processor takes keys.
type services string

var errRefused = errors.New("the service refused")

func (s services) Charge(ctx context.Context, orderID, key string) (string, error) {
	return s.call(ctx, "charge", orderID, key)
}

func (s services) BookParcel(ctx context.Context, orderID string) (string, error) {
	return s.call(ctx, "parcel", orderID, "")
}

func (s services) FindParcel(ctx context.Context, orderID string) (string, bool, error) {
	label, err := s.call(ctx, "find", orderID, "")
	return label, label != "", err
}

func (s services) SendSMS(ctx context.Context, to string) (string, error) {
	return s.call(ctx, "sms", to, "")
}

func (s services) Price(ctx context.Context, orderID string) (string, error) {
	return s.call(ctx, "price", orderID, "")
}

func (s services) call(ctx context.Context, service, subject, key string) (string, error) {
	query := url.Values{"service": {service}, "subject": {subject}, "key": {key}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(s)+"?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errRefused
	}
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}
