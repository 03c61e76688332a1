package adopt_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const mixed = query + `type Mutation {
  refund: Int
  pay(id: ID): Int @idempotent(required: true, retention: "72h", onFailure: RERUN) @naturallyIdempotent(by: "id")
  upsert(id: ID!): Int @naturallyIdempotent(by: "id")
}
extend type Mutation {
  create: Int @idempotent
  archive: Int
}`

func TestCheckListsEveryMutationAndWritesNothing(t *testing.T) {
	p := adopted(t, "", mixed)
	before := p.files()
	assert.Equal(t, output{stdout: "" +
		"unprotected  archive  graph/schema.graphqls:9\n" +
		"keyed        create   graph/schema.graphqls:8  HOLD\n" +
		"keyed        pay      graph/schema.graphqls:4  RERUN, key required, kept for 72h0m0s, exempt by id\n" +
		"unprotected  refund   graph/schema.graphqls:3\n" +
		"exempt       upsert   graph/schema.graphqls:5  exempt by id\n" +
		"2 keyed, 1 exempt, 2 unprotected\n"}, p.run(0, "check"))
	assert.Equal(t, before, p.files())
}

func TestCheckKeepsTheShapeOfItsJSON(t *testing.T) {
	assert.JSONEq(t, `{"findings": [], "warnings": [], "mutations": [
		{"name": "archive", "status": "unprotected", "file": "graph/schema.graphqls", "line": 9},
		{"name": "create", "status": "keyed", "file": "graph/schema.graphqls", "line": 8, "onFailure": "HOLD"},
		{"name": "pay", "status": "keyed", "file": "graph/schema.graphqls", "line": 4, "onFailure": "RERUN",
			"required": true, "retentionSeconds": 259200, "exemptBy": "id"},
		{"name": "refund", "status": "unprotected", "file": "graph/schema.graphqls", "line": 3},
		{"name": "upsert", "status": "exempt", "file": "graph/schema.graphqls", "line": 5, "exemptBy": "id"}
	]}`, adopted(t, "", mixed).run(3, "check", "--json", "--strict").stdout)

	assert.JSONEq(t, `{"mutations": [], "warnings": [], "findings": [{"file": "gqlgen.yml", "line": 7, "subject": "@idempotent",
		"message": "with skip_runtime, the generated code does not call the middleware for it; remove that setting, and run gqlgen generate"}]}`,
		adopted(t, "directives:\n  idempotent:\n    skip_runtime: true\n", query).run(1, "check", "--json").stdout)
}

func TestStrictFailsOnEachUnprotectedMutationThatIsNotExcepted(t *testing.T) {
	p := adopted(t, "", mixed)
	assert.Contains(t, p.run(3, "check", "--strict").stderr, "unprotected: archive, refund;")
	assert.Contains(t, p.run(3, "check", "--strict", "--except", "refund").stderr, "unprotected: archive;")
	p.run(0, "check", "--strict", "--except", "refund, archive")
}

func TestCheckReportsTheStartUpFindingsLessThoseListedAsSafeToSkip(t *testing.T) {
	p := adopted(t, "", query+`directive @log on FIELD_DEFINITION
directive @trace on FIELD_DEFINITION
type Mutation {
  pay: Int @log @trace @idempotent
  refund: Int
}`)
	out := p.run(1, "check", "--strict", "--safe-to-skip", "trace").stdout
	assert.Contains(t, out, "graph/schema.graphqls:5: Mutation.pay: a replay would skip @log")
	assert.NotContains(t, out, "@trace")
	p.run(0, "check", "--safe-to-skip", "@log,trace")
}

func TestCheckFindsSettingsThatCutOurDirectivesOutOfTheGeneratedCode(t *testing.T) {
	p := adopted(t, "directives:\n  other: {skip_runtime: true}\n  naturallyIdempotent: {skip_runtime: true}\n  idempotent: {implementation: mine}\n", mixed)
	out := p.run(1, "check").stdout
	assert.Contains(t, out, "gqlgen.yml:7: @naturallyIdempotent: with skip_runtime")
	assert.Contains(t, out, "gqlgen.yml:8: @idempotent: with implementation")
	assert.NotContains(t, out, "other")
}

func TestCheckSurveysAProjectThatHasNotAdoptedYet(t *testing.T) {
	p := newProject(t, files{"gqlgen.yml": usualConfig, "graph/a.graphqls": query + "type Mutation { pay: Int }"})
	out := p.run(1, "check").stdout
	assert.Contains(t, out, "0 keyed, 0 exempt, 1 unprotected")
	assert.Contains(t, out, "@idempotent: it is not declared")
}

func TestCheckKnowsFederationAndWarnsOfAKeyThatAGatewayCannotSee(t *testing.T) {
	const subgraph = `type Order @key(fields: "id") { id: ID! }
interface Unused @key(fields: "id") { id: ID! }
type Mutation {
  pay: Order @idempotent
  ship(idempotencyKey: String): Order @idempotent
}
`
	const second = `extend schema @link(url: "https://specs.apollo.dev/federation/v2.7", import: ["@key", "@shareable"])
extend type Mutation { cancel(idempotencyKey: String): Order @shareable @idempotent }`
	for _, schema := range []string{subgraph, subgraph + second} {
		out := adopted(t, "federation: {filename: graph/federation.go}", schema).run(0, "check", "--strict").stdout
		assert.Regexp(t, `^keyed(?s:.*)unprotected\ngraph/schema.graphqls:4: warning: Mutation.pay: .*declare idempotencyKey: String\n$`, out)
	}
}

func TestCheckListsTheMutationsUnderANamespaceWithItsPolicy(t *testing.T) {
	p := adopted(t, "", `type Query { cart: Cart } type Cart { id: ID, lines(first: Int): [ID] }
		type Mutation { billing: Billing @idempotent(onFailure: RERUN, retention: "72h"), admin: Admin, cartCreate: Cart }
		type Billing { charge(total: Int): ID, reset: ID, cards: Cards } type Cards { add(number: ID): ID }
		type Admin { ban(id: ID): ID }`)
	assert.Equal(t, `unprotected  admin              graph/schema.graphqls:2
unprotected  admin.ban          graph/schema.graphqls:4
keyed        billing            graph/schema.graphqls:2  RERUN, kept for 72h0m0s
keyed        billing.cards.add  graph/schema.graphqls:3  RERUN, kept for 72h0m0s
keyed        billing.charge     graph/schema.graphqls:3  RERUN, kept for 72h0m0s
keyed        billing.reset      graph/schema.graphqls:3  RERUN, kept for 72h0m0s
unprotected  cartCreate         graph/schema.graphqls:2
3 keyed, 0 exempt, 2 unprotected
`, p.run(0, "check").stdout)
}
