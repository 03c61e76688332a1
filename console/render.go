package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/listing"
	"github.com/gqlonce/gqlonce/internal/triage"
)

//go:embed pages/*.html style.css
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"inert":    listing.Inert, // HTML escaping alone would let text hide characters, or turn its neighbours round.
	"when":     func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"ago":      ago,
	"number":   number,
	"keys":     countKeys,
	"capital":  capital,
	"either":   func(states string) string { return capital(strings.ReplaceAll(states, ",", " or ")) },
	"verdicts": func() []triage.Verdict { return verdicts },
}).ParseFS(files, "pages/*.html"))

// view is what a route answers: a page, or the path to go to instead.
type view struct {
	status int
	// page names the template, which gets data.
	page, title string
	data        any
	redirect    string
}

func problem(status int, title, detail string) view {
	return view{status: status, page: "problem.html", title: title, data: detail}
}

func storeProblem(err error) view {
	return problem(http.StatusServiceUnavailable, "The store cannot be read", sentence(err))
}

// frame is what every template gets.
type frame struct {
	Title, Base, Name, Operator, Page string
	ReadOnly                          bool
	Data                              any
	Content                           template.HTML
}

func (h *handler) render(w http.ResponseWriter, v visit, answer view) {
	if answer.redirect != "" {
		w.Header().Set("Location", h.config.Prefix+answer.redirect)
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	f := frame{
		Title: answer.title, Base: h.config.Prefix, Name: h.config.Name, Operator: v.operator, Page: answer.page,
		ReadOnly: h.config.ReadOnly, Data: answer.data,
	}
	var content, whole bytes.Buffer
	err := templates.ExecuteTemplate(&content, answer.page, f)
	f.Content = template.HTML(content.String()) // The template has escaped it.
	if err = cmp.Or(err, templates.ExecuteTemplate(&whole, "layout.html", f)); err != nil {
		http.Error(w, "The page cannot be rendered: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(answer.status, http.StatusOK))
	_, _ = whole.WriteTo(w)
}

// ago says roughly how far a time lies from now, in either direction.
func ago(t time.Time) string {
	d, format := time.Since(t), "%d %s ago"
	if d < -time.Second {
		d, format = -d, "in %d %s"
	}
	switch d = d.Abs(); {
	case d < 2*time.Minute:
		return fmt.Sprintf(format, d/time.Second, "s")
	case d < 2*time.Hour:
		return fmt.Sprintf(format, d.Round(time.Minute)/time.Minute, "min")
	case d < 48*time.Hour:
		return fmt.Sprintf(format, d.Round(time.Hour)/time.Hour, "h")
	default:
		return fmt.Sprintf(format, d.Round(24*time.Hour)/(24*time.Hour), "days")
	}
}

func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func countKeys(n int) string {
	if n == 1 {
		return "1 key"
	}
	return number(n) + " keys"
}

func capital(text string) string {
	for i := range text {
		if i > 0 {
			return strings.ToUpper(text[:i]) + text[i:]
		}
	}
	return strings.ToUpper(text)
}

// sentence writes an error for a page. It is "" for nil.
func sentence(err error) string {
	if err == nil {
		return ""
	}
	return capital(strings.TrimSuffix(err.Error(), ".")) + "."
}
