package server

import (
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/99designs/gqlgen/graphql/handler/transport"
)

// lastResortSSE streams only to a client that takes no JSON. urql lists both by default, and sends a persisted
// mutation twice when it is answered with a stream.
type lastResortSSE struct{ transport.SSE }

func (t lastResortSSE) Supports(r *http.Request) bool {
	return t.SSE.Supports(r) && !slices.ContainsFunc(strings.Split(strings.Join(r.Header.Values("Accept"), ","), ","), allowsJSON)
}

func allowsJSON(mediaRange string) bool {
	name, parameters, _ := mime.ParseMediaType(mediaRange)
	if weight, err := strconv.ParseFloat(parameters["q"], 64); err == nil && weight == 0 {
		return false
	}
	return slices.Contains([]string{"application/json", "application/graphql-response+json", "application/*", "*/*"}, name)
}
