package shop_test

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gqlonce/gqlonce/internal/storefront/shop"
	"github.com/gqlonce/gqlonce/internal/storefront/shop/sandbox"
)

const anyNumber = "+14155550123"

// delivered counts the messages that the carrier really sent for a key.
func (f *fixture) delivered(key string) (n int) {
	require.NoError(f, f.ledger.QueryRowContext(f.call(), `SELECT count(*) FROM sandbox_sms WHERE idempotency_key = $1`, key).Scan(&n))
	return n
}

// age makes a key's message, and the carrier's memory of it, older.
func (f *fixture) age(key string, by time.Duration) {
	_, err := f.db.ExecContext(f.call(), `UPDATE sms_messages SET created_at = created_at - $1 WHERE downstream_key = $2`, by.Microseconds(), key)
	require.NoError(f, err)
	_, err = f.ledger.ExecContext(f.call(), `UPDATE sandbox_sms_keys SET used_at = used_at - $1 WHERE idempotency_key = $2`, by.Microseconds(), key)
	require.NoError(f, err)
}

func smsCarrierWindow(f *fixture) {
	key := rand.Text()
	send := func() { assert.NoError(f, f.sandbox.Send(f.call(), key, anyNumber, "hello")) }
	together(10, func(int) { send() })
	f.age(key, 3*time.Hour-time.Minute)
	send()
	require.Equal(f, 1, f.delivered(key))

	f.age(key, time.Minute)
	together(10, func(int) { send() })
	require.Equal(f, 2, f.delivered(key))
}

func racingSMS(f *fixture) {
	key, in := rand.Text(), shop.SMSInput{To: "1 (415) 555-0123", Text: "  007 <b>\r\n"}
	ids := make([]string, 10)
	together(len(ids), func(i int) {
		if message, err := f.SendSMSWithKey(f.call(), key, in); assert.NoError(f, err) {
			ids[i] = message.ID
		}
	})
	f.age(key, 24*time.Hour)
	late, err := f.SendSMSWithKey(f.call(), key, in)
	require.NoError(f, err)
	for _, id := range ids {
		require.Equal(f, &shop.SMS{ID: id, To: anyNumber, Text: in.Text, Status: shop.SMSSent, CreatedAt: late.CreatedAt}, late)
	}
	require.Equal(f, 1, f.delivered(key))

	_, err = f.SendSMSWithKey(f.newWorkspace(), key, in)
	require.ErrorContains(f, err, "another workspace")
}

func unconfirmedSMS(f *fixture) {
	in := shop.SMSInput{To: sandbox.FailsAfterSending, Text: "hello"}
	for delay, want := range map[time.Duration]shop.Code{2 * time.Hour: "", 3 * time.Hour: shop.SMSOutcomeUnknown} {
		key := rand.Text()
		_, err := f.SendSMSWithKey(f.call(), key, in)
		require.Equal(f, shop.SMSUnconfirmed, codeOf(err))

		f.age(key, delay)
		_, err = f.SendSMSWithKey(f.call(), key, in)
		require.Equal(f, want, codeOf(err))
		require.Equal(f, 1, f.delivered(key))
	}
	messages, _, err := f.SMSMessages(f.call(), 10, "")
	require.NoError(f, err)
	require.Len(f, messages, 2)
	require.Equal(f, []shop.SMSStatus{shop.SMSPending, shop.SMSSent}, []shop.SMSStatus{messages[0].Status, messages[1].Status})
}

func smsText(f *fixture) {
	send := func(text string) error {
		return f.attempt(rand.Text(), func(ctx context.Context) error {
			_, err := f.SendSMS(ctx, shop.SMSInput{To: anyNumber, Text: text})
			return err
		})
	}
	longest := strings.Repeat("é", 1600)
	require.NoError(f, send(longest))
	for _, text := range []string{" \n", longest + " ", "a\x00", "\xe9"} {
		require.Equal(f, shop.InvalidInput, codeOf(send(text)), "%q", text)
	}
}
