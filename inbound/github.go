package inbound

import "fmt"

// GitHub returns the sender for a GitHub webhook or app. A secret is the webhook's secret.
func GitHub(secrets ...string) (*Sender, error) {
	g, err := newGeneric(HMACConfig{
		Header: "X-Hub-Signature-256", Prefix: "sha256=",
		IDHeaders: []string{"X-GitHub-Delivery", "X-GitHub-Event"},
		PassHeaders: []string{
			"X-GitHub-Event", "X-GitHub-Delivery", "X-GitHub-Hook-ID",
			"X-GitHub-Hook-Installation-Target-Type", "X-GitHub-Hook-Installation-Target-ID",
		},
	}, secrets)
	if err != nil {
		return nil, fmt.Errorf("inbound.GitHub: %w", err)
	}
	return &Sender{name: "github", read: g.read}, nil
}
