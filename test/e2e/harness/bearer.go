package harness

import "net/http"

// Bearer is a transport that sends this token with each request.
type Bearer string

// RoundTrip implements [http.RoundTripper].
func (token Bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}
