package marked_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/directives"
	"github.com/gqlonce/gqlonce/internal/marked"
)

const common = `
directive @hasRole(role: String = "user") on FIELD_DEFINITION | OBJECT
directive @goField(name: String) on FIELD_DEFINITION
directive @shape on OBJECT | INPUT_OBJECT
input In { id: ID!, ref: ID, token: String, lines: [In!]! }
input Keyed { idempotencyKey: String }
input Batch { more: Batch, items: [Keyed!] }
type Group { charge(input: Keyed): ID }
type Groups { billing: Group }
type Secret @hasRole(role: "admin") { id: ID }
type Shaped @shape { id: ID }
type Query { ping: ID }`

func load(text string) *ast.Schema {
	return gqlparser.MustLoadSchema(
		&ast.Source{Name: "idempotency.graphqls", Input: directives.SDL},
		&ast.Source{Name: "common.graphqls", Input: common},
		&ast.Source{Name: "schema.graphqls", Input: text})
}

func TestPoliciesAreRead(t *testing.T) {
	policies, findings := marked.Read(load(`type Mutation {
		plain: ID
		keyed: ID @deprecated @goField(name: "K") @idempotent(retention: null) @hasRole
		full(input: In): ID @idempotent(required: true, retention: "1H 30m", onFailure: RERUN, ignore: ["input.token", "input.lines.token"])
		single(input: In): ID @idempotent(ignore: "input.token")
		upsert(input: In!): ID @hasRole @naturallyIdempotent(by: "input.id")
		both(input: In): ID @naturallyIdempotent(by: "input.ref") @idempotent
		repeated: Secret @idempotent @hasRole(role: "admin")
		shaped: Shaped @idempotent
		own(input: Keyed): ID @idempotent(key: "input.idempotencyKey")
		relayed(input: Batch): ID @idempotent(key: "idempotencyKey")
	}`))
	require.Empty(t, findings)
	added := []string{"idempotencyKey"}
	assert.Equal(t, map[string]marked.Policy{
		"keyed":    {Keyed: true, Key: added},
		"full":     {Keyed: true, Key: added, Required: true, Retention: 90 * time.Minute, Rerun: true, Ignore: [][]string{{"input", "token"}, {"input", "lines", "token"}}},
		"single":   {Keyed: true, Key: added, Ignore: [][]string{{"input", "token"}}},
		"upsert":   {By: []string{"input", "id"}},
		"both":     {Keyed: true, Key: added, By: []string{"input", "ref"}},
		"own":      {Keyed: true, Key: []string{"input", "idempotencyKey"}},
		"relayed":  {Keyed: true, Key: added},
		"repeated": {Keyed: true, Key: added},
		"shaped":   {Keyed: true, Key: added},
	}, policies)
}

func TestWrongUseIsFoundWithItsPlaceAndCure(t *testing.T) {
	for field, want := range map[string]string{
		`m: ID @hasRole @idempotent`:                                         "write @idempotent first",
		`m: [Secret!] @idempotent`:                                           "skip @hasRole on the type Secret",
		`m: Secret @idempotent @hasRole`:                                     "with the same arguments",
		`m: ID @idempotent(onFailure: RETRY)`:                                "write HOLD or RERUN",
		`m: ID @idempotent(required: "yes")`:                                 "write true or false",
		`m: ID @idempotent(retention: "3d")`:                                 `such as "72h"`,
		`m: ID @idempotent(retention: 72)`:                                   `such as "72h"`,
		`m: ID @idempotent(retention: "-1h")`:                                "must be from",
		`m: ID @idempotent(retention: "0s")`:                                 "must be from",
		`m: ID @idempotent(ignore: [1])`:                                     "write paths as strings",
		`m(input: In): ID @idempotent(ignore: ["token"])`:                    "must start with one of the field's arguments",
		`m(input: In): ID @idempotent(ignore: ["input.Token"])`:              `In has no field "Token"`,
		`m(input: In): ID @naturallyIdempotent(by: "input.id")`:              "can be null",
		`m(input: In!): ID @naturallyIdempotent(by: "input.ref")`:            "can be null",
		`m(input: In!): ID @naturallyIdempotent(by: "input.lines")`:          "lies in a list",
		`m(id: ID!): ID @naturallyIdempotent(by: 1)`:                         "as a string",
		`m(idempotencyKey: Int): ID @idempotent`:                             "as a String with no default",
		`m(idempotencyKey: String = "k"): ID @idempotent`:                    "as a String with no default",
		`m(input: Keyed!): ID @idempotent`:                                   `write @idempotent(key: "input.idempotencyKey")`,
		`m(input: Batch): ID @idempotent`:                                    `as input.items.idempotencyKey would run unguarded`,
		`m(IDEMPOTENCY_KEY: ID): ID @idempotent`:                             `key: "IDEMPOTENCY_KEY"`,
		`m: Group @idempotent`:                                               `sends its key to charge, as input.idempotencyKey`,
		`m(input: Batch): ID @idempotent(key: "input.items.idempotencyKey")`: "lies in a list",
		`m(input: Keyed): ID @idempotent(key: "input.key")`:                  `Keyed has no field "key"`,
		`m(input: Keyed): ID @idempotent(key: "input")`:                      "it must be a String",
		`m(n: Int): ID @idempotent(key: "n")`:                                "it must be a String",
		`m(id: ID = 1): ID @idempotent(key: "id")`:                           "has a default",
		`m(id: ID, idempotencyKey: String): ID @idempotent(key: "id")`:       "remove one of them",
		`m: ID @idempotent(key: 1)`:                                          "write the path as a string",
		`m(account: ID): Group @idempotent`:                                  `sends its key to charge`,
		`m: Groups @idempotent`:                                              `sends its key to charge`,
		`m: Query @idempotent`:                                               "returns a root type",
		`m: Mutation, n: ID @idempotent`:                                     "would run unguarded",
	} {
		_, findings := marked.Read(load("type Mutation {\n" + field + "\n}"))
		require.Len(t, findings, 1, field)
		require.ErrorContains(t, findings[0], "schema.graphqls:2: Mutation.m: ")
		require.ErrorContains(t, findings[0], want)
	}
}

func TestMisplacedDirectivesAreAllFound(t *testing.T) {
	_, findings := marked.Read(load(`
		type Mutation { billing: Billing }
		type Billing { charge: ID @idempotent }
		extend type Query { find(id: ID!): ID @naturallyIdempotent(by: "id") }`))
	require.Len(t, findings, 2)
	require.ErrorContains(t, findings[0], "Billing.charge: @idempotent belongs on a field of the mutation root")
	require.ErrorContains(t, findings[1], "Query.find")
}

func TestForeignDeclarationsAreRefused(t *testing.T) {
	for declaration, want := range map[string]string{
		``:                               "it is not declared",
		`directive @idempotent on FIELD`: "on FIELD_DEFINITION only",
		`directive @idempotent(ttl: Int) on FIELD_DEFINITION`: `no argument "ttl"`,
	} {
		_, findings := marked.Read(gqlparser.MustLoadSchema(&ast.Source{Input: common + declaration}))
		assert.Contains(t, fmt.Sprint(findings), want)
	}
}

func TestListedDirectivesMayBeSkipped(t *testing.T) {
	_, findings := marked.Read(load(`type Mutation { m: Secret @hasRole @idempotent }`), "hasRole")
	assert.Empty(t, findings)
}

func TestAugmentChangesOnlyACopy(t *testing.T) {
	schema := load(`type Mutation {
		keyed: ID @idempotent(retention: "72h", required: true)
		declared(idempotencyKey: String): ID @idempotent
		"Saves." upsert(id: ID!): ID @naturallyIdempotent(by: "id")
	}`)
	policies, _ := marked.Read(schema)
	fields := marked.Augment(schema, policies).Types["Mutation"].Fields

	key := fields.ForName("keyed").Arguments.ForName("idempotencyKey")
	assert.Equal(t, "String", key.Type.String())
	assert.Contains(t, key.Description, "A key is required. The response is kept for 72h.")
	assert.Len(t, fields.ForName("declared").Arguments, 1)
	assert.Equal(t, "Saves.\n\nA call with `id` is safe to repeat, and needs no idempotency key.", fields.ForName("upsert").Description)
	assert.Empty(t, schema.Mutation.Fields.ForName("keyed").Arguments)
	assert.Equal(t, "Saves.", schema.Types["Mutation"].Fields.ForName("upsert").Description)
}
