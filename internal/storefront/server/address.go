package server

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

// Address says where the server listens, and where senders reach it.
type Address struct {
	Host      string `env:"HOST" default:"127.0.0.1" help:"The address that the server listens on."`
	Port      uint16 `env:"PORT" default:"8080" help:"The port that the server listens on. 0 picks a free one."`
	PublicURL string `env:"PUBLIC_URL" placeholder:"URL" help:"Where senders reach the server, such as https://shop.example.com. The default is http://HOST:PORT."`
}

// Checked returns the address with no slash after its public URL, or what is wrong with that URL.
func (a Address) Checked() (Address, error) {
	if a.PublicURL == "" {
		return a, nil
	}
	u, err := url.Parse(strings.TrimSpace(a.PublicURL))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsAny(a.PublicURL, "?#") {
		return a, errors.New("PUBLIC_URL must be a scheme, a host and perhaps a path, such as https://shop.example.com")
	}
	a.PublicURL = strings.TrimRight(u.String(), "/")
	return a, nil
}

// Base returns the server's URL as a source's sender knows it.
func (a Address) Base(source *shop.Source) string {
	if net.ParseIP(a.host()).IsUnspecified() {
		a.Host = "localhost"
	}
	return cmp.Or(a.PublicURL, source.PublicURL, "http://"+a.hostPort())
}

func (a Address) host() string { return strings.Trim(a.Host, "[]") }

func (a Address) hostPort() string { return net.JoinHostPort(a.host(), strconv.Itoa(int(a.Port))) }
