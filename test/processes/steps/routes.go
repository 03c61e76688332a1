package steps

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
)

func (s *shop) postOrder(w http.ResponseWriter, r *http.Request) {
	quantity, _ := strconv.Atoi(r.FormValue("quantity")) // OrderCreate refuses 0.
	order, err := s.OrderCreate(r.Context(), r.FormValue("item"), quantity)
	respond(w, order, err)
}

func (s *shop) postSMS(w http.ResponseWriter, r *http.Request) {
	id, err := s.SmsSend(r.Context(), r.FormValue("to"))
	respond(w, id, err)
}

// respond knows nothing of the guard's errors, so any refusal that a client sees is the middleware's doing.
func respond[T any](w http.ResponseWriter, result T, err error) {
	switch {
	case errors.Is(err, errQuantity):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, masked, http.StatusInternalServerError)
	default:
		_ = json.NewEncoder(w).Encode(result)
	}
}
