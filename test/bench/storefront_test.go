package bench_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

func TestStorefrontLists(t *testing.T) {
	program := filepath.Join(t.TempDir(), "gqlonce")
	out, err := exec.Command("go", "build", "-C", "../..", "-o", program).CombinedOutput()
	require.NoError(t, err, "%s", out)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

	// open returns a way to call a new storefront that has this many orders and messages.
	open := func(rows int) func(path, body string) string {
		port := strconv.Itoa(testserver.FreePort(t))
		env := []string{"DATA_DIR=" + t.TempDir(), "PORT=" + port, "LOG_LEVEL=error"}
		create, serve := exec.Command(program, "workspace", "create", "bench"), exec.Command(program)
		create.Env, serve.Env = env, env
		token, err := create.Output()
		require.NoError(t, err)
		send := func(path, body string) string {
			method := http.MethodPost
			if body == "" {
				method = http.MethodGet
			}
			r, _ := http.NewRequest(method, "http://127.0.0.1:"+port+path, strings.NewReader(body))
			r.Header = http.Header{"Authorization": {"Bearer " + strings.TrimSpace(string(token))}, "Content-Type": {"application/json"}}
			response, err := client.Do(r)
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			text, _ := io.ReadAll(response.Body)
			return string(text)
		}
		testserver.Start(t, serve, func() bool { return send("/healthz", "") == "ok\n" })
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				for range rows / 4 {
					assert.NotContains(t, send("/query", `{"query":"mutation { orderCreate(input: {currencyCode: USD, grandTotal: 5}) { id } `+
						`smsSend(input: {to: \"+14155550123\", text: \"Thanks\"}) { id } }"}`), "errors")
				}
			})
		}
		all.Wait()
		return send
	}
	page, many := sized(4, 100), sized(8, 10_000)
	small, large := strconv.Itoa(page)+" rows, ms", strconv.Itoa(many)+" rows, ms"
	shops := map[string]func(path, body string) string{small: open(page), large: open(many)}

	row := table("A page of 100 from the storefront, on SQLite", "List", small, large)
	for _, list := range [][4]string{
		{"Orders with their charges", "/query", fmt.Sprintf(`{"query":"{ orders(first: %d) { nodes { id status charges { id amount } } } }"}`, page), `"PAID"`},
		{"Text messages", fmt.Sprint("/v1/sms/messages?limit=", page), "", `"Thanks"`},
	} {
		r := interleave([]string{small, large}, func(name string) sample {
			began := time.Now()
			for range 10 {
				require.Equal(t, page, strings.Count(shops[name](list[1], list[2]), list[3]))
			}
			return sample{"time": milliseconds(time.Since(began)) / 10}
		})
		row(list[0], number(r.median(small, "time")), number(r.median(large, "time")))
	}
}
