package console

import (
	"net/http"
	"strconv"
)

// reviewLoss says what accepting the store's loss would do, and asks for a reason and a confirmation.
func (h *handler) reviewLoss(v visit) view {
	m, err := h.desk.Admin.Memory(v.Context())
	switch {
	case err != nil:
		return storeProblem(err)
	case m.Lost.IsZero() || m.Accepted:
		return problem(http.StatusConflict, "There is no loss to accept", "None is on record, or it has been accepted already.")
	}
	return view{page: "loss.html", title: "Accept the loss?", data: m}
}

func (h *handler) acceptLoss(v visit) view {
	reason, err := reasonIn(v)
	if err != nil {
		return incomplete(err)
	}
	m, err := h.desk.Admin.Memory(v.Context())
	if err != nil {
		return storeProblem(err)
	}
	if v.PostForm.Get("lost") != strconv.FormatInt(m.Lost.UnixMilli(), 10) {
		return problem(http.StatusConflict, "Nothing was changed", "The store's last loss is not the one that you confirmed. Look at the overview again.")
	}
	if _, err := h.desk.AcceptLoss(v.Context(), v.operator, reason); err != nil {
		return problem(http.StatusServiceUnavailable, "The loss may not have been accepted", sentence(err))
	}
	return view{redirect: "/"}
}
