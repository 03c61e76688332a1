package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/gqlonce/gqlonce/internal/triage"
	"github.com/gqlonce/gqlonce/step"
)

type keyPage struct {
	triage.Key
	HasJournal bool
	Steps      []step.Status
	StepsErr   string
}

func notAKey(detail string) view { return problem(http.StatusNotFound, "That names no key", detail) }

func (h *handler) key(v visit) view {
	id := triage.RecordID(v.Form.Get("id"))
	if id == "" {
		return notAKey(sentence(triage.ErrNotAKey))
	}
	k, err := h.desk.Show(id)
	if err != nil {
		return storeProblem(err)
	}
	p := keyPage{Key: k, HasJournal: h.config.Journal != nil}
	if p.HasJournal {
		ctx, cancel := context.WithTimeout(v.Context(), askTimeout)
		defer cancel()
		p.Steps, err = h.config.Journal.Steps(ctx, id)
		p.StepsErr = sentence(err)
	}
	return view{page: "key.html", title: "Key " + id, data: p}
}

func (h *handler) search(v visit) view {
	k, err := h.desk.Search(v.Context(), v.PostForm.Get("q"))
	switch {
	case errors.Is(err, triage.ErrNotAKey):
		detail := sentence(err) + " To find a client's key, type the caller's scope, a space, and the key."
		if h.config.Directory != nil {
			detail += " The application knows no object with this id either."
		}
		return notAKey(detail)
	case err != nil:
		return problem(http.StatusServiceUnavailable, "The search failed", sentence(err))
	}
	return view{redirect: "/key?id=" + k.RecordID}
}
