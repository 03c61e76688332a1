package server

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/middleware"
)

const defaultSMSLimit = "100"

// smsMessage is a shop.SMS on the wire.
type smsMessage struct {
	ID        string         `json:"id"`
	To        string         `json:"to"`
	Text      string         `json:"text"`
	Status    shop.SMSStatus `json:"status"`
	CreatedAt time.Time      `json:"created_at"`
}

// smsMessages serves the collection to an authenticated caller. A rerun is safe while the carrier honours its key.
func smsMessages(s *shop.Shop, g *guard.Guard) http.Handler {
	send := middleware.HTTP(g, middleware.WithRerun(), middleware.WithRetention(shop.SMSKeyWindow))(sendSMS(s))
	list := listSMS(s)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPost:
			send.ServeHTTP(w, r)
		case http.MethodGet, http.MethodHead:
			list.ServeHTTP(w, r)
		default:
			w.Header().Set("Allow", "GET, HEAD, POST")
			writeRESTError(w, r, http.StatusMethodNotAllowed, coded("METHOD_NOT_ALLOWED", "POST sends a message, and GET lists them"))
		}
	})
}

func sendSMS(s *shop.Shop) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in shop.SMSInput
		if err := readMembers(r, map[string]*string{"to": &in.To, "text": &in.Text}); err != nil {
			guard.NoEffect(r.Context())
			writeRESTError(w, r, http.StatusBadRequest, coded("BAD_REQUEST", err.Error()))
			return
		}
		message, err := s.SendSMS(r.Context(), in)
		if err != nil {
			writeShopError(w, r, err)
			return
		}
		writeJSON(w, http.StatusAccepted, smsMessage(*message))
	})
}

func listSMS(s *shop.Shop) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), defaultSMSLimit)) // What is no number is out of range.
		messages, more, err := s.SMSMessages(r.Context(), limit, query.Get("starting_after"))
		if err != nil {
			writeShopError(w, r, err)
			return
		}
		page := struct {
			Data       []smsMessage `json:"data"`
			NextCursor *string      `json:"next_cursor"`
		}{Data: make([]smsMessage, len(messages))}
		for i, message := range messages {
			page.Data[i] = smsMessage(*message)
		}
		if more {
			page.NextCursor = &messages[len(messages)-1].ID
		}
		writeJSON(w, http.StatusOK, page)
	})
}
