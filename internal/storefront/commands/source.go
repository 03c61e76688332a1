package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/storefront/server"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

type sourceCommands struct {
	Add    sourceAdd    `cmd:"" help:"Serve /inbound/NAME, and print the URL to give the sender. The secret is read from standard input."`
	List   sourceList   `cmd:"" help:"List a workspace's sources, without their secrets."`
	Rotate sourceRotate `cmd:"" help:"Accept a new secret, read from standard input, beside the present one."`
	Retire sourceRetire `cmd:"" help:"Stop accepting the older of two secrets."`
	Remove sourceRemove `cmd:"" help:"Stop serving a source. Its messages stay."`
}

type namedSource struct {
	Name string `arg:"" help:"The source's name."`
}

// hmacFlags is an inbound.HMACConfig.
type hmacFlags struct {
	Header        string   `placeholder:"NAME" help:"The header that holds the signature. Required."`
	Algorithm     string   `placeholder:"NAME" help:"sha1, sha256 (the default) or sha512."`
	Encoding      string   `placeholder:"NAME" help:"hex (the default) or base64."`
	Prefix        string   `placeholder:"TEXT" help:"What comes before the signature, such as sha256=."`
	IDPath        string   `name:"id-path" placeholder:"PATH" help:"Where the event's id is in the body, such as data.id. The index 0, as in messages.0.id, makes each item of that list an event."`
	DetailPaths   []string `name:"detail-path" placeholder:"PATH" help:"A value that tells apart events with one id, such as status. May be repeated."`
	IDHeaders     []string `name:"id-header" placeholder:"NAME" help:"A header that holds the id, or a piece of it. May be repeated."`
	PassHeaders   []string `name:"pass-header" placeholder:"NAME" help:"A header to keep with the event. May be repeated."`
	FromPath      string   `placeholder:"PATH" help:"Where an SMS's sender is."`
	ToPath        string   `placeholder:"PATH" help:"Where an SMS's recipient is."`
	TextPath      string   `placeholder:"PATH" help:"Where an SMS's text is."`
	TimestampPath string   `placeholder:"PATH" help:"Where the time that an SMS was sent is. It identifies an SMS that has no id."`
}

// providerAliases are other names that people give to providers.
var providerAliases = map[string]string{
	"standard-webhooks": "standard", "standardwebhooks": "standard", "svix": "standard", "generic": "hmac", "nexmo": "vonage",
}

type sourceAdd struct {
	namedSource
	inWorkspace
	Provider string `required:"" placeholder:"NAME" help:"standard (Standard Webhooks or Svix), twilio, vonage, vonage-messages, whatsapp, github, stripe, shopify or hmac."`
	FailOpen bool   `help:"While the record store is down, queue events that have an id in place of answering 503."`
	Replace  bool   `help:"Replace the settings and secrets of the workspace's source of this name."`
	server.Address

	Method      string    `group:"For vonage:" placeholder:"NAME" help:"The account's signature method: md5hash (the default), md5, sha1, sha256 or sha512."`
	VerifyToken string    `group:"For whatsapp:" placeholder:"TEXT" help:"The text that Meta sends to check the URL. Give Meta the same one. Required."`
	HMAC        hmacFlags `embed:"" group:"For hmac:"`
}

func (c *sourceAdd) Run(ctx context.Context, storage server.Storage) error {
	address, err := c.Checked()
	if err != nil {
		return err
	}
	secret, err := readSecret()
	if err != nil {
		return err
	}
	provider := strings.ToLower(strings.TrimSpace(c.Provider))
	settings := shop.SourceSettings{
		Provider: cmp.Or(providerAliases[provider], provider), VonageMethod: c.Method, HMAC: inbound.HMACConfig(c.HMAC),
		VerifyToken: c.VerifyToken, FailOpen: c.FailOpen, PublicURL: address.PublicURL,
	}
	return c.run(ctx, storage, func(ctx context.Context, s *shop.Shop) error {
		source, err := s.AddSource(ctx, c.Name, settings, secret, c.Replace)
		if err != nil {
			return err
		}
		if address.PublicURL == "" {
			fmt.Fprintln(os.Stderr, "PUBLIC_URL is not set, so this URL is made of HOST and PORT.")
		}
		if settings.Provider == "hmac" && c.HMAC.IDPath == "" && c.HMAC.TimestampPath == "" && len(c.HMAC.IDHeaders) == 0 {
			fmt.Fprintln(os.Stderr, "Without --id-path or --id-header, a duplicate is recognised only if it has the same bytes and comes within 60 seconds.")
		}
		_, err = fmt.Println(source.URL(address.Base(source)))
		return err
	})
}

// readSecret takes standard input, which keeps a secret out of the process list. The shop trims and checks it.
func readSecret() (string, error) {
	if isatty.IsTerminal(os.Stdin.Fd()) {
		return "", errors.New(`the secret is read from standard input: start the command with printf %s "$SECRET" |`)
	}
	secret, err := io.ReadAll(transform.NewReader(io.LimitReader(os.Stdin, 64<<10), unicode.BOMOverride(transform.Nop)))
	if err == nil && strings.TrimSpace(string(secret)) == "" {
		err = errors.New("standard input is empty: it must hold the sender's signing secret")
	}
	return string(secret), err
}

type sourceList struct {
	inWorkspace
	listing.Format
	server.Address
}

type listedSource struct {
	*shop.Source
	URL      string `json:"url"`
	Rotating bool   `json:"rotating"`
}

func (c *sourceList) Run(ctx context.Context, storage server.Storage) error {
	address, err := c.Checked()
	if err != nil {
		return err
	}
	return c.run(ctx, storage, func(ctx context.Context, s *shop.Shop) error {
		listed := listing.Convert(s.Sources(ctx), func(source *shop.Source) (listedSource, bool) {
			source.VerifyToken = ""
			return listedSource{source, source.URL(address.Base(source)), source.Rotating()}, true
		})
		return listing.Print(c.Format, listed, func(l listedSource) string {
			return listing.Columns(l.Name, l.Provider, l.URL, fmt.Sprintf("rotating=%t", l.Rotating), fmt.Sprintf("fail-open=%t", l.FailOpen))
		})
	})
}

type sourceRotate struct{ namedSource }

func (c *sourceRotate) Run(ctx context.Context, storage server.Storage) error {
	secret, err := readSecret()
	if err != nil {
		return err
	}
	return withShop(ctx, storage, func(s *shop.Shop) error { return s.RotateSecret(ctx, c.Name, secret) })
}

type sourceRetire struct{ namedSource }

func (c *sourceRetire) Run(ctx context.Context, storage server.Storage) error {
	return withShop(ctx, storage, func(s *shop.Shop) error { return s.RetireSecret(ctx, c.Name) })
}

type sourceRemove struct{ namedSource }

func (c *sourceRemove) Run(ctx context.Context, storage server.Storage) error {
	return withShop(ctx, storage, func(s *shop.Shop) error { return s.RemoveSource(ctx, c.Name) })
}
