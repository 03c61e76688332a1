package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/test/drill/internal/app"
)

// request is what a client wants done once. Unless keys are dated, every scope uses the same keys with the same input,
// so a guard that confused two scopes would replay rather than refuse.
type request struct {
	scope string
	key   int
}

var scopes = [...]string{"north", "south", "west"}

// routes counts the ways to the work: HOLD or RERUN, by GraphQL or by HTTP. The key chooses.
const routes = 4

func (r request) rerun() bool   { return r.key%2 == 1 }
func (r request) name() string  { return fmt.Sprint("key-", r.key) }
func (r request) graphQL() bool { return r.key%routes < 2 }

// reply is what one attempt told its client. The zero value means that the connection failed.
type reply struct {
	code guard.Code // of a refusal
	text string     // otherwise the work's answer or error, or a response that is none of these
	// The times come with the refusal of a key for its date.
	serverTime, remembersFrom time.Time
	// replaced says that the request went on under another key.
	replaced bool
}

func (r reply) forDate() bool { return !r.remembersFrom.IsZero() }

func (r reply) ending() app.Ending {
	word, _, _ := strings.Cut(r.text, " ")
	return app.Ending(word)
}

// ends reports whether a client would stop retrying.
func (r reply) ends(req request) bool {
	switch {
	case r == reply{}, r.replaced, r.code == guard.CodeUnavailable, r.code == guard.CodeInProgress, r.ending() == app.NoEffect:
		return false
	default:
		return r.ending() != app.Failed || !req.rerun()
	}
}

// post makes one attempt.
func post(ctx context.Context, client *http.Client, addr string, req request, key string, script app.Script) reply {
	operation := "hold"
	if req.rerun() {
		operation = "rerun"
	}
	path, body := operation, fmt.Sprintf(`{"amount":%d}`, req.key)
	if req.graphQL() {
		path, body = "query", fmt.Sprintf(
			`{"query":"mutation($n:Int!,$k:String){text:%s(amount:$n,idempotencyKey:$k)}","variables":{"n":%d,"k":%q}}`,
			operation, req.key, key)
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+"/"+path, strings.NewReader(body))
	if err != nil {
		return reply{text: err.Error()}
	}
	r.GetBody = nil // Otherwise net/http may send it again by itself, under the same attempt id.
	encoded, _ := json.Marshal(script)
	r.Header.Set(app.ScriptHeader, string(encoded))
	r.Header.Set("Content-Type", "application/json")
	if !req.graphQL() {
		r.Header.Set("Idempotency-Key", key)
	}

	response, err := client.Do(r)
	if err != nil {
		return reply{}
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}
	}
	return parseReply(response.StatusCode, raw)
}

var birdCodes = map[guard.Code]guard.Code{"E01004": guard.CodeInProgress, "E01033": guard.CodeUnavailable}

func parseReply(status int, raw []byte) reply {
	var body struct {
		Data  struct{ Text string }
		Error struct {
			Code          guard.Code
			ServerTime    time.Time `json:"server_time"`
			RemembersFrom time.Time `json:"remembers_from"`
		}
		Errors []struct {
			Message    string
			Extensions struct {
				Code                      guard.Code
				ServerTime, RemembersFrom time.Time
			}
		}
	}
	plain := reply{text: string(raw)}
	switch isJSON := json.Unmarshal(raw, &body) == nil; {
	case !isJSON && len(raw) > 0 && (status == http.StatusOK) == (plain.ending() == app.Answered):
		return plain
	case birdCodes[body.Error.Code] != "":
		return reply{code: birdCodes[body.Error.Code]}
	case body.Error.Code != "":
		return reply{code: body.Error.Code, serverTime: body.Error.ServerTime, remembersFrom: body.Error.RemembersFrom}
	case len(body.Errors) == 0 && body.Data.Text != "":
		return reply{text: body.Data.Text}
	case len(body.Errors) == 1 && body.Errors[0].Extensions.Code != "":
		refusal := body.Errors[0].Extensions
		return reply{code: refusal.Code, serverTime: refusal.ServerTime, remembersFrom: refusal.RemembersFrom}
	case len(body.Errors) == 1 && body.Errors[0].Message != "":
		return reply{text: body.Errors[0].Message}
	default:
		return reply{text: fmt.Sprintf("status %d: %s", status, raw)}
	}
}
