package middleware_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// socket opens a WebSocket, and returns a function that runs one operation on it.
func (i instance) socket() func(query string) reply {
	conn, _, err := websocket.Dial(i.ctx, i.url, &websocket.DialOptions{ //nolint:bodyclose // The connection owns it.
		HTTPHeader: i.headers, Subprotocols: []string{"graphql-transport-ws"},
	})
	require.NoError(i.t, err)
	i.t.Cleanup(func() { _ = conn.CloseNow() })
	exchange := func(request map[string]any, last string) (r reply) {
		require.NoError(i.t, wsjson.Write(i.ctx, conn, request))
		for {
			var message struct {
				Type    string
				Payload json.RawMessage
			}
			require.NoError(i.t, wsjson.Read(i.ctx, conn, &message))
			if message.Type == last {
				return r
			}
			_ = json.Unmarshal(message.Payload, &r)
		}
	}
	exchange(map[string]any{"type": "connection_init"}, "connection_ack")
	id := 0
	return func(query string) reply {
		id++
		return exchange(map[string]any{"type": "subscribe", "id": fmt.Sprint(id), "payload": map[string]any{"query": query}}, "complete")
	}
}

func TestEveryTransportRunsOnceAndReplaysEveryOther(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	transports := map[string]func(string) reply{
		"post":      func(q string) reply { return i.send(q) },
		"sse":       func(q string) reply { return i.with("Accept", "text/event-stream").send(q) },
		"mixed":     func(q string) reply { return i.with("Accept", "multipart/mixed").send(q) },
		"graphql":   func(q string) reply { return i.with("Content-Type", "application/graphql").do(http.MethodPost, "", q) },
		"websocket": i.socket(),
	}
	for key, send := range transports {
		query := strings.Replace(create, `"k"`, `"`+key+`"`, 1)
		first := send(query)
		require.Contains(t, string(first.Data), `"customer":"ada"`, key)
		assert.False(t, first.Extensions.Idempotency["orderCreate"].Replayed)
		for name, resend := range transports {
			retry := resend(query)
			assert.JSONEq(t, string(first.Data), string(retry.Data))
			assert.True(t, retry.Extensions.Idempotency["orderCreate"].Replayed, "%s, then %s", key, name)
			assert.Equal(t, name != "sse" && name != "websocket", retry.replayed(), name)
		}
	}
	a.ran(len(transports))
}

func TestWebSocketIgnoresItsConnectionsHeader(t *testing.T) {
	a := newApp(t)
	send := a.serve().keyed("k").socket()
	send(keyless)
	assert.Empty(t, send(keyless).Extensions.Idempotency)
	assert.JSONEq(t, `{"ticks":1}`, string(send(`subscription { ticks }`).Data))
	a.ran(2)
}

// uploadForm streams a multipart request, with a new random boundary.
func uploadForm(t *testing.T, content io.Reader) (contentType string, body io.Reader) {
	var head bytes.Buffer
	form := multipart.NewWriter(&head)
	require.NoError(t, form.WriteField("operations", `{"query":"mutation($f: Upload!) { upload(file: $f) }","variables":{"f":null}}`))
	require.NoError(t, form.WriteField("map", `{"0":["variables.f"]}`))
	_, err := form.CreateFormFile("0", "label.pdf")
	require.NoError(t, err)
	return form.FormDataContentType(), io.MultiReader(&head, content, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n"))
}

func (i instance) upload(content io.Reader) reply {
	contentType, form := uploadForm(i.t, content)
	body, err := io.ReadAll(form)
	require.NoError(i.t, err)
	return i.with("Content-Type", contentType).do(http.MethodPost, "", string(body))
}

func TestUploadIsFingerprintedByItsContent(t *testing.T) {
	a := newApp(t)
	i := a.serve()
	upload := func(key, content string) reply { return i.keyed(key).upload(strings.NewReader(content)) }
	for key, size := range map[string]int{"in memory": 10, "on disk": 1 << 20} {
		content := strings.Repeat("x", size-1)
		first := upload(key, content+"a")
		assert.JSONEq(t, fmt.Sprintf(`{"upload":"%d"}`, size), string(first.Data))
		assertReplay(t, first, upload(key, content+"a"))
		assert.Equal(t, "KEY_REUSE", upload(key, content+"b").code())
	}
	a.ran(2)
}

func TestPersistedQueryRunsOnce(t *testing.T) {
	a := newApp(t)
	i := a.serve().keyed("k")
	hash := fmt.Sprintf(`"extensions":{"persistedQuery":{"version":1,"sha256Hash":"%x"}}`, sha256.Sum256([]byte(keyless)))
	assert.Equal(t, "PERSISTED_QUERY_NOT_FOUND", i.do(http.MethodPost, "", "{"+hash+"}").code())
	assertReplay(t, i.do(http.MethodPost, "", `{"query":"`+keyless+`",`+hash+"}"), i.do(http.MethodPost, "", "{"+hash+"}"))
	a.ran(1)
}
