package graph

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Selection asks for all of an order.
const Selection = "{id status reference currency email total createdAt shipTo{name street city postalCode country} lines{sku quantity unitPrice}}"

// Variables returns {"input": ...} for an order whose lines are random, but the same each time.
func Variables(lines int) string {
	random := rand.New(rand.NewPCG(1, 2))
	order := OrderInput{
		Reference: "cart-83d1c07a", Currency: "USD", Email: "orders@example.com",
		ShipTo: &Address{Name: "Receiving dock", Street: "100 Example Street", City: "Springfield", PostalCode: "84790", Country: "US"},
	}
	for range lines {
		order.Lines = append(order.Lines, &Line{
			Sku: fmt.Sprintf("SKU-%08d", random.IntN(1e8)), Quantity: 1 + random.IntN(9), UnitPrice: float64(100+random.IntN(9900)) / 100,
		})
	}
	text, _ := json.Marshal(map[string]OrderInput{"input": order})
	return string(text)
}

// Light stands in for a number of lines, and asks for a note in place of an order. Its response is about 500 bytes
// too, but has only two fields, so gqlgen does little work and a guard's share of the time is larger.
const Light = -1

// Request returns the JSON body that sends an order to field. With three lines it is about 600 bytes, and its response 500.
func Request(field string, lines int) string {
	if lines == Light {
		return fmt.Sprintf(`{"query":"mutation($item:String!){%s(item:$item){id text}}","variables":{"item":"SKU-83d1c07a"}}`, strings.Replace(field, "order", "note", 1))
	}
	kind := "mutation"
	if strings.HasSuffix(field, "Quoted") {
		kind = "query"
	}
	return fmt.Sprintf(`{"query":"%s($input:OrderInput!){%s(input:$input)%s}","variables":%s}`, kind, field, Selection, Variables(lines))
}
