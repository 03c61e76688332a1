package middleware_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
	"github.com/gqlonce/gqlonce/middleware"
)

func TestMultipartBodyIsKnownByItsParts(t *testing.T) {
	testserver.SkipIfShort(t) // It needs curl.
	a := newApp(t)
	i := a.endpoint(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "to ", r.FormValue("to")) })
	curl := func(content string, fields ...string) string {
		file := filepath.Join(t.TempDir(), "label.pdf")
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		args := []string{"-s", "--noproxy", "*", i.url, "-H", "Caller: ada", "-H", "Idempotency-Key: k"}
		for _, field := range fields {
			args = append(args, "-F", strings.Replace(field, "FILE", file, 1))
		}
		out, err := exec.Command("curl", args...).Output()
		require.NoError(t, err)
		return string(out)
	}
	for range 2 {
		assert.Equal(t, "to Oslo", curl("one", "to=Oslo", "label=@FILE"))
	}
	for _, changed := range []string{
		curl("two", "to=Oslo", "label=@FILE"), curl("one", "to=Bern", "label=@FILE"), curl("one", "from=Oslo", "label=@FILE"),
		curl("one", "to=Oslo", "label=@FILE;filename=other.pdf"), curl("one", "to=Oslo"),
	} {
		assert.Contains(t, changed, `"differs":"input"`)
	}
	a.ran(1)
}

func TestMalformedMultipartBodyIsKnownByItsBytes(t *testing.T) {
	i := newApp(t).endpoint(echo).with("Content-Type", "multipart/form-data; boundary=b")
	for key, bodies := range map[string][2]string{
		"no parts":  {"one", "two"},
		"cut short": {"--b\r\n\r\nx\r\n--b\r\n\r\none", "--b\r\n\r\nx\r\n--b\r\n\r\ntwo"},
	} {
		assertHTTPReplay(t, i.keyed(key).post(bodies[0]), i.keyed(key).post(bodies[0]))
		assert.Equal(t, http.StatusConflict, i.keyed(key).post(bodies[1]).status, key)
	}
}

func TestCompressedBodyIsKnownByItsContentWithinTheLimit(t *testing.T) {
	zip := func(text string, at int64) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		w.ModTime = time.Unix(at, 0)
		_, _ = io.WriteString(w, text)
		require.NoError(t, w.Close())
		return packed.String()
	}
	plain := newApp(t).endpoint(echo, middleware.WithMaxBodyBytes(1000))
	packed := plain.with("Content-Encoding", "GZIP")
	first := packed.post(zip("order", 1))
	assertHTTPReplay(t, first, packed.post(zip("order", 2)))
	assertHTTPReplay(t, first, plain.post("order"))
	assert.Contains(t, packed.post(zip("other", 1)).body, `"differs":"input"`)
	assert.Contains(t, packed.do(http.MethodPost, "/refunds", zip("order", 1)).body, `"differs":"operation"`)

	large, beyond := packed.keyed("large"), strings.Repeat("x", 2000)
	assertHTTPReplay(t, large.post(zip(beyond+"1", 1)), large.post(zip(beyond+"1", 1)))
	assert.Equal(t, http.StatusConflict, large.post(zip(beyond+"2", 1)).status)
}

func TestClientThatStopsReadingCannotCutTheAnswerShort(t *testing.T) {
	const size = 3 << 20
	for _, flushes := range []bool{false, true} {
		t.Run(fmt.Sprint("Flushes=", flushes), func(t *testing.T) {
			a := newApp(t)
			a.config.Timeout = 2 * time.Second
			started, returned := make(chan struct{}, 2), make(chan struct{}, 2)
			inner := a.guarded(func(w http.ResponseWriter, _ *http.Request) {
				started <- struct{}{}
				for range size >> 15 {
					if _, err := w.Write(make([]byte, 1<<15)); err != nil || flushes && http.NewResponseController(w).Flush() != nil {
						return
					}
				}
			})
			i := a.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Stalls") != "" {
					_ = r.Context().Value(connKey{}).(*net.TCPConn).SetWriteBuffer(4096)
				}
				inner.ServeHTTP(w, r)
				returned <- struct{}{}
			})).keyed("k")

			conn, err := net.Dial("tcp", strings.TrimPrefix(i.url, "http://"))
			require.NoError(t, err)
			fmt.Fprint(conn, "POST /orders HTTP/1.1\r\nHost: shop\r\nCaller: ada\r\nIdempotency-Key: k\r\nStalls: yes\r\n\r\n")
			<-started
			time.Sleep(a.config.Timeout + 100*time.Millisecond)
			conn.Close()
			<-returned

			if retry := i.post(""); flushes { // A handler that flushes waits for its client.
				assert.Contains(t, fmt.Sprintf("%.200s", retry.body), "IDEMPOTENCY_OUTCOME_UNKNOWN")
			} else {
				assert.Equal(t, size, len(retry.body)) //nolint:testifylint // Len would print megabytes.
			}
			a.ran(1)
		})
	}
}
