package canon_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"

	"github.com/gqlonce/gqlonce/internal/testmem"
	"github.com/gqlonce/gqlonce/middleware/internal/canon"
)

const sdl = `
directive @upper(n: Int) on FIELD
scalar Any
enum Color { RED GREEN }
input In { id: ID, n: Int, f: Float, s: String, b: Boolean, c: Color, any: Any, ids: [ID], grid: [[Int]], one: In, many: [In], token: String }
interface Node { id: ID, next: Node }
interface Named { name: String }
type Order implements Node & Named { id: ID, name: String, next: Order, node: Node, result: Result, price(n: Int): Int }
type Problem implements Node { id: ID, next: Node, reason: String }
union Result = Order | Problem
type Query { ping: ID }
type Mutation { m(in: In, n: Int): Order, other(in: In, n: Int): Order }`

var schema = gqlparser.MustLoadSchema(&ast.Source{Input: sdl})

// hash takes a request as gqlgen does, from its text to the first root field's fingerprint.
func hash(schema *ast.Schema, query, variables string) ([32]byte, error) {
	doc, errs := gqlparser.LoadQueryWithRules(schema, query, nil)
	if errs != nil {
		return [32]byte{}, errs
	}
	return hashDocument(canon.New(schema), schema, doc, variables)
}

func hashDocument(hasher *canon.Hasher, schema *ast.Schema, doc *ast.QueryDocument, variables string) ([32]byte, error) {
	both, err := sums(hasher, schema, doc, variables)
	return both.Exact, err
}

func sums(hasher *canon.Hasher, schema *ast.Schema, doc *ast.QueryDocument, variables string) (canon.Sums, error) {
	var sent map[string]any
	decoder := json.NewDecoder(strings.NewReader(variables + " null"))
	decoder.UseNumber()
	if err := decoder.Decode(&sent); err != nil {
		return canon.Sums{}, err
	}
	coerced, err := validator.VariableValues(schema, doc.Operations[0], sent)
	if err != nil && strings.HasSuffix(err.Error(), "red is not a valid Color") {
		coerced, err = sent, nil // An older gqlparser lets an enum through in any letter case, and a newer one does not.
	}
	if err != nil {
		return canon.Sums{}, err
	}
	field, ok := firstField(doc, coerced)
	if !ok {
		return canon.Sums{}, errors.New("gqlgen runs no field")
	}
	ignored := canon.Paths{}
	ignored.Add("in", "token")
	ignored.Add("in", "many", "token")
	operation := hasher.Operation(coerced)
	return operation.Sum(field.Field, field.Selections, ignored)
}

func firstField(doc *ast.QueryDocument, variables map[string]any) (field graphql.CollectedField, ok bool) {
	defer func() { _ = recover() }() // There may be none, and gqlgen panics on a null @skip.
	field = graphql.CollectFields(&graphql.OperationContext{Doc: doc, Variables: variables}, doc.Operations[0].SelectionSet, nil)[0]
	return field, doc.Operations[0].Operation == ast.Mutation && field.Name != "__typename"
}

// sum takes "query" or "query | variables".
func sum(t require.TestingT, request string) [32]byte {
	query, variables, _ := strings.Cut(request, " | ")
	fingerprint, err := hash(schema, query, variables)
	require.NoError(t, err, request)
	return fingerprint
}

func in(literal string) string { return "mutation { m(in: " + literal + ") { id } }" }
func sent(variable string) string {
	return `mutation($v: In) { m(in: $v) { id } } | {"v": ` + variable + "}"
}
func asks(selection string) string { return "mutation { m { " + selection + " } }" }

// Each row holds spellings of one request, and no two rows are the same request.
var requests = [][]string{
	{
		asks("id"), "mutation Named { alias: m {\n id, # note\n id: id } }", "mutation($v: In) { m(in: $v) { id } }",
		asks("... on Order { id }"), asks("... on Node { ... on Named { ... on Order { id } } }"), asks("... { id } id"),
		asks("id name @skip(if: true)"), asks("id ... @include(if: false) { name } ... @defer(if: false) { id }"),
		asks("id ... on Node { ... on Problem { reason } }"), "mutation { ...Root } fragment Root on Mutation { m { ...F } } fragment F on Node { id }",
		`mutation($no: Boolean!) { m @skip(if: $no) { id name @include(if: $no) } } | {"no": false}`,
	},
	{"mutation { other { id } }"},
	{asks("id name"), asks("name id"), "mutation { m { id } m { name } }"},
	{asks("other: id")},
	{asks("id: name")},
	{asks("id __typename")},
	{asks("id @upper")},
	{asks("id @upper(n: 1)"), `mutation($n: Int) { m { id @upper(n: $n) } } | {"n": 1}`},
	{"mutation { m @upper { id } }"},
	{asks("price")},
	{asks("price(n: 1)"), "mutation($n: Int = 1) { m { price(n: $n) } }"},
	{asks("next { id name }"), asks("next { id } next { name }"), asks("... on Node { next { id ... on Order { name } } }")},
	{asks("node { id }"), asks("node { ... on Node { id } }")},
	{asks("node { ... on Order { id } }"), asks("node { ... on Named { ... on Order { id } } }"), asks("node { ... on Order { ... on Node { id } } }")},
	{asks("node { ... on Problem { id } }")},
	{asks("result { ... on Node { ... on Named { name } } }"), asks("result { ... on Named { ... on Node { ... on Named { name } } } }")},
	{asks("result { ... on Named { name } }")},
	{in("null"), sent("null")},
	{in("{}"), sent("{}"), sent(`{"__typename": "Order", "token": "x"}`), in(`{token: "y"}`), "mutation($s: String) { m(in: {s: $s}) { id } }"},
	{in(`{one: {token: "x"}}`)},
	{in(`{many: [{token: "x"}]}`), in(`{many: {}}`), sent(`{"many": {"token": "y"}}`)},
	{in("{s: null}")},
	{in(`{s: ""}`)},
	{in(`{s: "null"}`)},
	{in(`{s: "12"}`), sent(`{"s": 12}`), in(`{s: """12"""}`), in(`{s: "\u00312"}`)},
	{in(`{s: "12.0"}`)},
	{in("{id: 1}"), in(`{id: "1"}`), sent(`{"id": 1}`), `mutation($v: ID) { m(in: {id: $v}) { id } } | {"v": 1}`},
	{in(`{id: "01"}`)},
	{in("{n: 1}"), sent(`{"n": 1}`), sent(`{"n": "01"}`), `mutation($v: Int) { m(in: {n: $v}) { id } } | {"v": 1}`},
	{in("{n: -1}")},
	{in("{n: 10}")},
	{in("{f: 1}"), in("{f: 1.0}"), in("{f: 10e-1}"), sent(`{"f": "1e0"}`), `mutation($v: Float) { m(in: {f: $v}) { id } } | {"v": 1.00}`},
	{in("{f: 0}"), in("{f: -0.0}")},
	{in("{f: 1e21}"), `mutation($v: Float) { m(in: {f: $v}) { id } } | {"v": 1000000000000000000000}`},
	{sent(`{"f": "NaN"}`)},
	{in("{any: 1.50}"), sent(`{"any": 1.5}`)},
	{in(`{any: "1.5"}`)},
	{in("{any: [1.5]}")},
	{in("{any: 123456789012345678901234567890.0}"), sent(`{"any": 123456789012345678901234567890}`)},
	{sent(`{"any": 123456789012345678901234567891}`)},
	{sent(`{"any": 1e999999999999999999999}`)},
	{in(`{any: {a: 1, b: true}}`), sent(`{"any": {"b": true, "a": 1}}`)},
	{sent(`{"any": {"a": 1, "b": true, "__typename": "T"}}`)},
	{in("{c: RED}"), sent(`{"c": "RED"}`)},
	{sent(`{"c": "red"}`)},
	{in("{ids: []}"), sent(`{"ids": []}`)},
	{in("{ids: null}")},
	{in("{ids: [null]}"), "mutation($v: ID) { m(in: {ids: [$v]}) { id } }"},
	{in("{ids: 1}"), in(`{ids: ["1"]}`), sent(`{"ids": 1}`), `mutation($v: [ID]) { m(in: {ids: $v}) { id } } | {"v": "1"}`},
	{in(`{ids: ["1", "23"]}`)},
	{in(`{ids: ["12", "3"]}`)},
	{in(`{ids: ["23", "1"]}`)},
	{in("{grid: 1}"), in("{grid: [[1]]}"), sent(`{"grid": 1}`), sent(`{"grid": [1]}`)},
	{in("{grid: [[1, 2]]}")},
	{in("{grid: [[1], [2]]}")},
	{"mutation { m(n: 1, in: {b: true, s: \"a\"}) { id } }", "mutation { m(in: {s: \"a\", b: true}, n: 1) { id } }"},
}

func TestSpellingsHashAlikeAndRequestsApart(t *testing.T) {
	seen := map[[32]byte]string{}
	for _, spellings := range requests {
		want := sum(t, spellings[0])
		assert.Empty(t, seen[want], "same as %s", spellings[0])
		seen[want] = spellings[0]
		for _, spelling := range spellings[1:] {
			assert.Equal(t, want, sum(t, spelling), spelling)
		}
	}
}

func TestAddingToTheSchemaChangesNoFingerprint(t *testing.T) {
	grown := gqlparser.MustLoadSchema(&ast.Source{Input: strings.NewReplacer(
		"input In { id: ID,", "input In { added: Int! = 3, id: ID = 7,",
		"n: Int): Order", "n: Int = 5, added: Int = 1): Order",
		"price(n: Int)", "price(n: Int = 2)",
		"Order | Problem", "Order | Problem | Added type Added implements Node & Named { id: ID, next: Node, name: String }",
	).Replace(sdl)})
	for _, spellings := range requests {
		query, variables, _ := strings.Cut(spellings[0], " | ")
		after, err := hash(grown, query, variables)
		require.NoError(t, err)
		assert.Equal(t, sum(t, spellings[0]), after, query)
	}
}

func TestCachedDocumentStillFollowsItsVariables(t *testing.T) {
	for _, query := range []string{
		`mutation($v: Boolean!) { m { id name @include(if: $v) } }`,
		`mutation($v: Boolean!) { m { id } m @include(if: $v) { name } }`,
	} {
		doc, hasher := gqlparser.MustLoadQueryWithRules(schema, query, nil), canon.New(schema)
		for _, v := range []bool{false, true, false, true} {
			got, err := hashDocument(hasher, schema, doc, fmt.Sprintf(`{"v": %t}`, v))
			require.NoError(t, err)
			assert.Equal(t, sum(t, map[bool]string{false: asks("id"), true: asks("id name")}[v]), got)
		}
	}
}

// unvalidated resolves a document's names without the validator's rules, some of which are slow on these inputs.
func unvalidated(t *testing.T, query string) *ast.QueryDocument {
	doc, err := parser.ParseQuery(&ast.Source{Input: query})
	require.NoError(t, err)
	validator.Walk(schema, doc, &validator.Events{})
	return doc
}

func TestExponentialFragmentsAreHashedOnce(t *testing.T) {
	var query strings.Builder
	query.WriteString("mutation { m { ...F0 } } fragment F80 on Order { id }")
	for i := range 80 {
		fmt.Fprintf(&query, " fragment F%d on Order { a: next { ...F%d ...F%[2]d } b: next { ...F%[2]d } }", i, i+1)
	}
	doc := unvalidated(t, query.String())
	testmem.Cap(t, 2, func() {
		_, err := hashDocument(canon.New(schema), schema, doc, "")
		require.NoError(t, err)
	})
}

func TestLimitsAreNamed(t *testing.T) {
	var wide strings.Builder
	for i := range 400 {
		fmt.Fprintf(&wide, "f%d: next { ...Wide } ", i)
	}
	for want, request := range map[string][2]string{
		"more than 100000 fields": {asks(wide.String()) + "fragment Wide on Order {" + strings.Repeat(" id", 400) + "}"},
		"more than 100 levels":    {asks(strings.Repeat("next { ", 101) + "id" + strings.Repeat("}", 101))},
		"100 levels deep":         {"mutation($v: Any) { m(in: {any: $v}) { id } }", `{"v": ` + strings.Repeat("[", 101) + strings.Repeat("]", 101) + "}"},
		"more than 64 MiB":        {"mutation($v: ID) { m(in: {ids: [" + strings.Repeat("$v ", 5000) + "]}) { id } }", `{"v": "` + strings.Repeat("x", 1<<20) + `"}`},
		"64 MiB":                  {"mutation($v: Any) { m(in: {any: [" + strings.Repeat("$v ", 5000) + "]}) { id } }", `{"v": 1.` + strings.Repeat("0", 1<<20) + `}`},
		"@defer cannot":           {asks("next { ... @defer { id } }")},
		"not true or false":       {"mutation($v: Boolean = true) { m { id @skip(if: $v) } }", `{"v": null}`},
	} {
		doc := unvalidated(t, request[0])
		testmem.Cap(t, 96, func() {
			_, err := hashDocument(canon.New(schema), schema, doc, request[1])
			require.ErrorContains(t, err, want)
		})
	}
}

func TestIntentLeavesOutOnlyTheFieldsThatJustRead(t *testing.T) {
	long := `{s: "` + strings.Repeat("x", 20_000) + `"}`
	seen := map[[32]byte]string{}
	for _, same := range [][]string{
		{asks("id"), asks("name __typename"), asks("n: name next { id node { id } }")},
		{asks("price"), asks("id price")},
		{asks("price(n: 1)"), asks("name price(n: 1) next { id }")},
		{asks("price(n: 2)")},
		{asks("p: price(n: 1)")},
		{asks("next { price(n: 1) }"), asks("id next { __typename price(n: 1) }")},
		{asks("node { ... on Order { price(n: 1) } }"), asks("node { id ... on Order { price(n: 1) } }")},
		{"mutation { other { id } }"},
		{in("{n: 1}")},
		{in(long), "mutation { m(in: " + long + ") { name } }"},
	} {
		exact := map[[32]byte]bool{}
		for _, request := range same {
			both, err := sums(canon.New(schema), schema, gqlparser.MustLoadQueryWithRules(schema, request, nil), "")
			require.NoError(t, err)
			if request == same[0] {
				require.NotContains(t, seen, both.Intent, request)
				seen[both.Intent] = request
			}
			assert.Equal(t, same[0], seen[both.Intent], request)
			exact[both.Exact] = true
		}
		assert.Len(t, exact, len(same))
	}
}
