package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/internal/triage"
)

const (
	// maxListed is how many keys one page shows, and so how many one verdict can reach.
	maxListed = 500
	// maxGathered bounds the memory that a page takes to find the newest.
	maxGathered = 50_000

	undecided = "unknown,failed"
)

type list struct {
	Filter triage.FilterText
	// State is the chosen one of States.
	State   string
	States  []string
	Problem string

	Keys []triage.Key
	// Matched is only a lower bound if the pass was Stopped.
	Matched, Decidable int
	Stopped            bool
}

func (h *handler) list(v visit) view {
	l := list{State: cmp.Or(strings.ToLower(strings.Join(v.Form["state"], ",")), undecided), States: []string{undecided}}
	for _, state := range triage.States {
		l.States = append(l.States, string(state))
	}
	if !slices.Contains(l.States, l.State) {
		l.States = append(l.States, l.State)
	}
	l.Filter = triage.FilterText{
		State: []string{l.State}, Operation: v.Form.Get("operation"), Scope: strings.TrimSpace(v.Form.Get("scope")),
		Since: v.Form.Get("since"), Until: v.Form.Get("until"),
	}
	filter, err := l.Filter.Parse(time.Now())
	if err != nil {
		l.Problem = sentence(err)
		return view{status: http.StatusBadRequest, page: "list.html", title: "Keys", data: l}
	}
	_, err = h.walk(v.Context(), filter, func(keys []triage.Key, _ triage.Progress) bool {
		l.Keys = append(l.Keys, keys...)
		l.Stopped = len(l.Keys) >= maxGathered
		return !l.Stopped
	})
	if err != nil {
		return storeProblem(err)
	}

	slices.SortFunc(l.Keys, func(a, b triage.Key) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.RecordID, b.RecordID))
	})
	l.Matched, l.Keys = len(l.Keys), l.Keys[:min(len(l.Keys), maxListed)]
	for _, k := range l.Keys {
		if k.Decidable() && !h.config.ReadOnly {
			l.Decidable++
		}
	}
	return view{page: "list.html", title: "Keys", data: l}
}
