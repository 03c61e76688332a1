package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gqlonce/gqlonce/guard"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}}

// Request is a POST that can be sent any number of times.
type Request struct {
	Path, Body string
	Header     http.Header
}

// Document returns the request for a GraphQL document.
func Document(document string) Request {
	return Request{"/query", fmt.Sprintf(`{"query": %q}`, document), http.Header{"Content-Type": {"application/json"}}}
}

// Route returns the request for a job on the "hold" or the "rerun" route. The job's name is its key.
func Route(route, job string) Request {
	return Request{"/" + route + "/" + job, "amount=5", http.Header{"Idempotency-Key": {job}}}
}

// Reply is what a request got. Err is set if that was no whole response.
type Reply struct {
	Status   int
	Type     string
	Body     string
	Replayed bool
	// Code is the guard's refusal, if there was one.
	Code guard.Code
	Err  error
}

// Send sends a request once.
func (i *Instance) Send(ctx context.Context, r Request) Reply {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, i.URL+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return Reply{Err: err}
	}
	// With no way to rewind the body, net/http cannot hide a broken connection by sending a keyed request again.
	request.Header, request.GetBody = r.Header, nil
	response, err := client.Do(request)
	if err != nil {
		return Reply{Err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{
		Status: response.StatusCode, Type: response.Header.Get("Content-Type"), Body: string(body),
		Replayed: response.Header.Get("Idempotency-Replay") == "true", Code: refusalIn(body), Err: err,
	}
}

// Retry sends a request as a client should: again, for as long as the refusal is one that may pass.
func (i *Instance) Retry(ctx context.Context, r Request) Reply {
	ctx, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	for {
		reply := i.Send(ctx, r)
		if reply.Code != guard.CodeInProgress && reply.Code != guard.CodeUnavailable {
			return reply
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// birdCodes are the refusals that have other names over plain HTTP.
var birdCodes = map[guard.Code]guard.Code{"E01004": guard.CodeInProgress, "E01005": guard.CodeKeyReuse, "E01033": guard.CodeUnavailable}

func refusalIn(body []byte) guard.Code {
	type coded struct{ Code guard.Code }
	var refusal struct {
		Error  coded
		Errors []struct{ Extensions coded }
	}
	_ = json.Unmarshal(body, &refusal) // An answer need not be JSON.
	if len(refusal.Errors) > 0 {
		return refusal.Errors[0].Extensions.Code
	}
	if code, ok := birdCodes[refusal.Error.Code]; ok {
		return code
	}
	return refusal.Error.Code
}
