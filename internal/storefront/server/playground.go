package server

import (
	_ "embed"
	"encoding/json"
	"html/template"
	"net/http"
)

//go:embed playground.html
var playgroundHTML string

var playgroundPage = template.Must(template.New("playground").Parse(playgroundHTML))

// servePlayground serves GraphiQL, which takes its query and headers from the link.
func servePlayground(w http.ResponseWriter, r *http.Request) {
	// The page and its address may hold a token, and its scripts come from a CDN.
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	link := r.URL.Query()
	_ = playgroundPage.Execute(w, struct {
		Host, Query, Headers string
		// GraphiQL fetches the schema before it reads its header editor, so the link's token is repeated here.
		// This is the header that tokenIn reads last, so a token typed into the editor wins.
		Fallback map[string]string
	}{r.Host, link.Get("query"), link.Get("headers"), map[string]string{zonosTokenHeader: linkedToken(link.Get("headers"))}})
}

func linkedToken(headers string) string {
	var values map[string]string
	_ = json.Unmarshal([]byte(headers), &values) // A link without them has no token.
	header := http.Header{}
	for name, value := range values {
		header.Set(name, value)
	}
	return tokenIn(header)
}
