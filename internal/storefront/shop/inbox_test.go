package shop_test

import (
	"context"
	"crypto/rand"
	"iter"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/inbound"
	"github.com/gqlonce/gqlonce/internal/storefront/egress"
	"github.com/gqlonce/gqlonce/internal/storefront/shop"
)

func sms(text string) inbound.Event {
	return inbound.Event{Source: "sms", ID: rand.Text(), SMS: &inbound.SMS{From: anyNumber, To: "12345", Text: text}}
}

func all[T any](f *fixture, rows iter.Seq2[T, error]) (collected []T) {
	for row, err := range rows {
		require.NoError(f, err)
		collected = append(collected, row)
	}
	return collected
}

func (f *fixture) inbox() []*shop.InboxEntry { return all(f, f.Inbox(f.call())) }

func (f *fixture) receive(event inbound.Event) *shop.Receipt {
	receipt, err := f.Receive(f.call(), event)
	require.NoError(f, err)
	return receipt
}

func (f *fixture) keyword(keyword, reply string) {
	_, err := f.UpsertKeyword(f.call(), shop.Keyword{Keyword: keyword, Reply: reply})
	require.NoError(f, err)
}

// webhook is never called.
func (f *fixture) webhook(key string) (webhook *shop.Webhook, err error) {
	err = f.attempt(key, func(ctx context.Context) (err error) {
		webhook, err = f.CreateWebhook(ctx, "https://example.com/hook", egress.Policy{})
		return err
	})
	return webhook, err
}

func (f *fixture) claim(lease time.Duration) []*shop.Forward {
	forwards, err := f.ClaimForwards(f.call(), 10, lease)
	require.NoError(f, err)
	return forwards
}

func racingDeliveries(f *fixture) {
	f.keyword("yes", "Thanks")
	_, err := f.webhook("k")
	require.NoError(f, err)
	event := sms("YES")
	together(20, func(int) {
		if receipt, err := f.Receive(f.call(), event); assert.NoError(f, err) {
			assert.NoError(f, f.SendReply(f.call(), receipt, event.SMS.From))
		}
	})
	f.keyword("yes", "Changed")
	receipt := f.receive(event)
	require.Equal(f, "Thanks", *receipt.Reply)
	require.Len(f, f.inbox(), 1)
	require.Equal(f, "19.99", f.wallet().Balance().String())
	require.Equal(f, 1, f.delivered(receipt.MessageID))
	require.Len(f, f.claim(time.Hour), 1)

	_, err = f.Receive(f.newWorkspace(), event)
	require.Equal(f, shop.NotFound, codeOf(err), "another workspace must not get the receipt")
	event.Source = "other"
	require.NotEqual(f, receipt.MessageID, f.receive(event).MessageID)
}

func failedDebit(f *fixture) {
	f.receive(sms("hello"))
	rename := func(names string) {
		_, err := f.db.ExecContext(f.call(), `ALTER TABLE `+names)
		require.NoError(f, err)
	}
	rename(`wallet_months RENAME TO away`)
	_, err := f.Receive(f.call(), sms("hello"))
	rename(`away RENAME TO wallet_months`)
	require.Error(f, err)
	require.Len(f, f.inbox(), 1)
	require.Equal(f, "19.99", f.wallet().Balance().String())
}

func oddBytes(f *fixture) {
	f.keyword("yes", "Thanks")
	_, err := f.webhook("k")
	require.NoError(f, err)
	text, unreadable := sms("'); --\x00"), sms("yes")
	text.Body = []byte("a\x00b")
	unreadable.Body, unreadable.Unreadable = []byte("\xff\x00"), "not JSON"
	f.receive(text)
	require.Nil(f, f.receive(unreadable).Reply)

	inbox := f.inbox()
	require.Equal(f, text.SMS, inbox[0].SMS)
	require.Equal(f, "a\x00b", inbox[0].Body)
	require.Equal(f, unreadable.Body, inbox[1].BodyBase64)
	require.Equal(f, "not JSON", inbox[1].Unreadable)
	require.Empty(f, inbox[1].Forward)
}

func keywordSpellings(f *fixture) {
	for keyword, reply := range map[string]string{"Opt out": "out", "sí": "si", "?": "help", "straße": "street", "yes": "yes", "yes 👎": "down", "sign-up": "in", "12": "twelve"} {
		f.keyword(keyword, reply)
	}
	for text, want := range map[string]string{
		"OPT OUT": "out", "  opt\u00a0 out !!\r\n": "out", "optout.": "out", "“Opt Out”": "out", "ＯＰＴ ＯＵＴ。": "out", "\u200eopt out…": "out",
		"¡SI\u0301!": "si", "? ": "help", "STRASSE": "street",
		"opt-out": "out", "Opt–Out!": "out", "opt_out 🙏": "out", "sign up": "in", "SIGNUP": "in",
		"yes 👍": "yes", "👍🏽 Yes!! ❤️": "yes", "yes 👎": "down", "👍": "", "yes 👍 no": "", "1-2": "",
		"do not opt out": "", "opt out later": "", "si": "", "": "", "!": "",
	} {
		var got string
		if reply := f.receive(sms(text)).Reply; reply != nil {
			got = *reply
		}
		assert.Equal(f, want, got, "%q", text)
	}

	f.keyword("opt-out", "replaced")
	require.Equal(f, "replaced", *f.receive(sms("opt out")).Reply)
	require.NoError(f, f.DeleteKeyword(f.call(), "OPTOUT!"))
	require.Nil(f, f.receive(sms("opt out")).Reply)
	for _, bad := range []shop.Keyword{{Keyword: " \u200b", Reply: "x"}, {Keyword: "a\x00", Reply: "x"}, {Keyword: "a", Reply: " "}} {
		_, err := f.UpsertKeyword(f.call(), bad)
		assert.Equal(f, shop.InvalidInput, codeOf(err), "%q", bad)
	}
	f.ctx = f.newWorkspace()
	require.Nil(f, f.receive(sms("sí")).Reply)
}

// An earlier release took these for two keywords.
func storedSpellings(f *fixture) {
	_, err := f.db.ExecContext(f.call(), `INSERT INTO keywords (workspace_id, folded, keyword, reply)
		VALUES ($1, 'optout', 'opt out', 'space'), ($1, 'opt-out', 'opt-out', 'hyphen')`, shop.WorkspaceID(f.ctx))
	require.NoError(f, err)
	require.Equal(f, "space", *f.receive(sms("Opt out")).Reply)
	require.Equal(f, "hyphen", *f.receive(sms("Opt-out")).Reply)
	require.NoError(f, f.DeleteKeyword(f.call(), "opt out"))
	require.Nil(f, f.receive(sms("Opt-out")).Reply)
}

func keywordLimit(f *fixture) {
	var refused atomic.Int32
	together(205, func(i int) {
		if _, err := f.UpsertKeyword(f.call(), shop.Keyword{Keyword: strconv.Itoa(i), Reply: "x"}); codeOf(err) == shop.Conflict {
			refused.Add(1)
		}
	})
	require.EqualValues(f, 5, refused.Load())
	keywords, err := f.Keywords(f.call())
	require.NoError(f, err)
	require.Len(f, keywords, 200)
	f.keyword(keywords[0].Keyword, "one that is there can still change")
}

func oneWebhook(f *fixture) {
	created, err := f.webhook("k")
	require.NoError(f, err)
	rerun, err := f.webhook("k")
	require.NoError(f, err)
	require.Equal(f, created, rerun)
	_, err = f.db.ExecContext(f.Context(), `DELETE FROM gqlonce_steps WHERE name = 'webhook'`)
	require.NoError(f, err)
	rerun, err = f.webhook("k")
	require.NoError(f, err, "a call that began before the shop had a journal")
	require.Equal(f, created, rerun)
	_, err = f.webhook("other")
	require.Equal(f, shop.Conflict, codeOf(err))

	stranger := f.newWorkspace()
	require.NoError(f, f.DeleteWebhook(stranger, created.ID))
	_, err = f.UpdateWebhook(stranger, created.ID, "https://example.org", egress.Policy{})
	require.Equal(f, shop.NotFound, codeOf(err))
	moved, err := f.UpdateWebhook(f.call(), created.ID, " https://example.org ", egress.Policy{})
	require.NoError(f, err)
	require.Equal(f, "https://example.org", moved.URL)
	require.Equal(f, created.Secret, moved.Secret)
}

func forwardLife(f *fixture) {
	_, err := f.webhook("k")
	require.NoError(f, err)
	id := f.receive(sms("hello")).MessageID
	lapsed := f.claim(-time.Second)[0]
	var claims atomic.Int32
	together(10, func(int) { claims.Add(int32(len(f.claim(time.Hour)))) })
	require.EqualValues(f, 1, claims.Load())
	require.NoError(f, f.FinishForward(f.call(), lapsed, errUnreachable))
	require.Empty(f, f.inbox()[0].ForwardFailure, "the attempt that lost its lease has no say")

	for attempt := 3; attempt <= shop.MaxForwardAttempts; attempt++ {
		f.exec(`UPDATE forwards SET due_at = 0`)
		require.NoError(f, f.FinishForward(f.call(), f.claim(time.Hour)[0], errUnreachable))
		require.Empty(f, f.claim(time.Hour))
	}
	require.Equal(f, "FAILED", f.inbox()[0].Forward)

	redriven, err := f.RedriveForwards(f.call(), func(failed *shop.Forward) bool { return failed.Message.ID == id })
	require.NoError(f, err)
	require.Equal(f, 1, redriven)
	require.NoError(f, f.FinishForward(f.call(), f.claim(time.Hour)[0], nil))
	require.Equal(f, "DELIVERED", f.inbox()[0].Forward)
}

func prunedTwins(f *fixture) {
	now := time.Now().UTC().Truncate(time.Microsecond)
	fresh := inbound.Twin{Tenant: shop.WorkspaceID(f.call()), Source: "sms", LockKey: "lock", EventID: "e", FirstAt: now.Add(-time.Hour), At: now}
	twins := []inbound.Twin{fresh}
	for range 600 {
		twins = append(twins, inbound.Twin{Tenant: fresh.Tenant, At: now.Add(-shop.TwinRetention - time.Minute)})
	}
	require.NoError(f, f.RecordTwins(f.call(), twins))
	require.Len(f, all(f, f.Twins(f.call())), 601)
	require.Empty(f, all(f, f.Twins(f.newWorkspace())))
	require.NoError(f, f.PruneTwins(f.call()))
	require.Equal(f, []*inbound.Twin{&fresh}, all(f, f.Twins(f.call())))
}
