package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/triage"
)

const (
	// maxReason is in characters. At four bytes each, it is what a record can keep.
	maxReason   = 500
	readsAtOnce = 16
)

var verdicts = []triage.Verdict{triage.Release, triage.Resolve}

// ruling is a verdict on its way from the form, through the confirmation, to its result.
type ruling struct {
	triage.Verdict
	Reason string
	// Keys take the verdict, and Left are left alone.
	Keys []triage.Key
	Left []leftAlone
}

type leftAlone struct{ RecordID, Why string }

func reasonIn(v visit) (string, error) {
	reason := strings.Join(strings.Fields(v.PostForm.Get("reason")), " ")
	switch length := utf8.RuneCountInString(reason); {
	case length == 0:
		return "", errors.New("give a reason, so that the next person can tell how you knew")
	case length > maxReason:
		return "", fmt.Errorf("the reason has %d characters, and may have %d", length, maxReason)
	}
	return reason, nil
}

// rulingIn reads a form. Each of named is a record id, a dot, and the revision that the operator saw.
func rulingIn(v visit, named []string) (r ruling, err error) {
	i := slices.IndexFunc(verdicts, func(known triage.Verdict) bool { return known.Verb == v.PostForm.Get("verdict") })
	named = slices.Compact(slices.Sorted(slices.Values(named)))
	switch {
	case i < 0:
		return r, errors.New("choose whether to release or to resolve")
	case len(named) == 0 || len(named) > maxListed:
		return r, fmt.Errorf("choose from 1 to %d keys", maxListed)
	}
	for _, name := range named {
		id, revision, _ := strings.Cut(name, ".")
		if !guard.IsRecordID(id) || revision == "" {
			return r, errors.New("the form does not name its keys as the console does; reload the page")
		}
		r.Keys = append(r.Keys, triage.Key{Record: guard.Record{Status: guard.Status{RecordID: id}, Revision: revision}})
	}
	r.Verdict = verdicts[i]
	r.Reason, err = reasonIn(v)
	return r, err
}

func incomplete(err error) view {
	return problem(http.StatusBadRequest, "Nothing was changed", sentence(err)+" Go back to correct the form.")
}

// review shows what a verdict would do, and asks for confirmation.
func (h *handler) review(v visit) view {
	named := v.PostForm["key"]
	if v.PostForm.Get("which") == "listed" {
		named = v.PostForm["listed"]
	}
	r, err := rulingIn(v, named)
	if err != nil {
		return incomplete(err)
	}
	seen, now := r.Keys, make([]triage.Key, len(r.Keys))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, k := range seen {
		reads.Go(func() (err error) {
			now[i], err = h.desk.Show(k.RecordID)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return storeProblem(err)
	}
	r.Keys = nil
	for i, k := range now {
		if k.Decidable() && k.Revision == seen[i].Revision {
			r.Keys = append(r.Keys, k)
		} else {
			r.Left = append(r.Left, leftAlone{k.RecordID, "It has changed since you saw it. " + k.Happened()})
		}
	}
	return view{page: "review.html", title: capital(r.Verb) + " " + countKeys(len(r.Keys)) + "?", data: r}
}

func (h *handler) decide(v visit) view {
	r, err := rulingIn(v, v.PostForm["confirmed"])
	if err != nil {
		return incomplete(err)
	}
	decisions := h.desk.Decide(v.Context(), r.Verdict, r.Keys, v.operator, r.Reason)
	r.Keys = nil
	for _, d := range decisions {
		if d.Err == nil {
			r.Keys = append(r.Keys, d.Was)
		} else {
			r.Left = append(r.Left, leftAlone{d.Was.RecordID, sentence(d.Err)})
		}
	}
	result := view{page: "decided.html", title: capital(string(r.Outcome)) + " " + countKeys(len(r.Keys)), data: r}
	if len(r.Left) > 0 {
		result.status = http.StatusConflict
	} else if len(r.Keys) == 1 {
		result.redirect = "/key?id=" + r.Keys[0].RecordID
	}
	return result
}
