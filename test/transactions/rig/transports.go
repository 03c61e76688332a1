package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// Response is the first GraphQL response that a client was sent.
type Response struct {
	Data   json.RawMessage
	Errors []struct {
		Message    string
		Extensions struct{ Code string }
	}
	Extensions struct {
		Idempotency map[string]struct{ Replayed bool }
	}
}

// Transport is a way to send a document.
type Transport struct {
	Name string
	// Streams says that the server asks the operation for responses until it has no more.
	Streams bool
	// Send returns once the operation has ended.
	Send sender
}

type sender = func(ctx context.Context, url, document string) (Response, error)

// Transports has each of gqlgen's transports that can carry a mutation.
var Transports = append(slices.Clip(OverHTTP), WebSocket)

// WebSocket is the one transport whose responses and contexts do not pass through GraphQLHandler.
var WebSocket = Transport{"WebSocket", true, overWebSocket}

// OverHTTP has the others.
var OverHTTP = []Transport{
	{"POST", false, posting("application/json", "*/*", asJSON)},
	{"document", false, posting("application/graphql", "*/*", func(document string) string { return document })},
	{"form", false, posting("application/x-www-form-urlencoded", "*/*", asJSON)},
	{"upload", false, posting("multipart/form-data; boundary=part", "*/*", asUpload)},
	{"SSE", true, posting("application/json", "text/event-stream", asJSON)},
	{"multipart", true, posting("application/json", "multipart/mixed", asJSON)},
}

func asJSON(document string) string {
	body, _ := json.Marshal(map[string]string{"query": document}) // A string always encodes.
	return string(body)
}

func asUpload(document string) string {
	const part = "--part\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"
	return fmt.Sprintf(part+part+"--part--\r\n", "operations", asJSON(document), "map", "{}")
}

func posting(contentType, accept string, encode func(string) string) sender {
	return func(ctx context.Context, url, document string) (first Response, err error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(encode(document)))
		if err != nil {
			return first, err
		}
		request.Header = http.Header{"Content-Type": {contentType}, "Accept": {accept}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return first, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return first, err
		}
		// A stream puts a frame before its first object.
		object := body[max(bytes.IndexByte(body, '{'), 0):]
		err = json.NewDecoder(bytes.NewReader(object)).Decode(&first)
		return first, err
	}
}

func overWebSocket(ctx context.Context, url, document string) (first Response, err error) {
	options := &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}}
	conn, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return first, err
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	for _, message := range []string{`{"type":"connection_init"}`, `{"type":"subscribe","id":"1","payload":` + asJSON(document) + `}`} {
		if err := conn.Write(ctx, websocket.MessageText, []byte(message)); err != nil {
			return first, err
		}
	}
	var payloads []json.RawMessage
	for {
		var message struct {
			Type    string
			Payload json.RawMessage
		}
		switch err := wsjson.Read(ctx, conn, &message); {
		case err != nil:
			return first, err
		case message.Type == "next":
			payloads = append(payloads, message.Payload)
		case payloads == nil && message.Type != "connection_ack":
			return first, fmt.Errorf("no response came before %s %s", message.Type, message.Payload)
		case message.Type == "error", message.Type == "complete":
			err = json.Unmarshal(payloads[0], &first)
			return first, err
		}
	}
}
