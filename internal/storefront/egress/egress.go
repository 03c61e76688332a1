// Package egress calls URLs that users chose, and keeps those calls off the server's own networks.
package egress

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// ErrNotPublic refuses an address.
var ErrNotPublic = errors.New("the address is private, loopback, link-local or reserved (for development, set WEBHOOK_ALLOW_PRIVATE)")

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// special is what netip takes for global, but is not routed on the internet or leads to another address.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // includes Teredo
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4
		netip.MustParsePrefix("3fff::/20"),
	}
)

// Policy says which addresses may be called. Its zero value allows only public ones.
type Policy struct{ AllowPrivate bool }

func (p Policy) allows(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return p.AllowPrivate || addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(special, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// CheckURL refuses a URL that could never be called. It resolves no name: Client checks where a name leads.
func (p Policy) CheckURL(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("it must be a whole URL, such as https://example.com/hook")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("its port must be from 1 to 65535")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if strings.HasSuffix("."+host, ".localhost") {
		host = "127.0.0.1"
	}
	if addr, err := netip.ParseAddr(host); err == nil && !p.allows(addr) {
		return ErrNotPublic
	}
	return nil
}

// Client checks each address as it is dialled, so a name cannot change its answer after a check.
// It follows no redirect, and uses no proxy, which would dial unchecked.
func (p Policy) Client(connectionsPerHost int) *http.Client {
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(address); err != nil || !p.allows(target.Addr()) {
			return ErrNotPublic
		}
		return nil
	}}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: dialer.DialContext, TLSHandshakeTimeout: dialer.Timeout, MaxResponseHeaderBytes: 64 << 10,
			MaxIdleConns: 256, MaxIdleConnsPerHost: connectionsPerHost, IdleConnTimeout: time.Minute,
		},
	}
}
