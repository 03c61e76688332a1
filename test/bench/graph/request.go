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

// Request returns the JSON body that sends an order to field. With three lines it is about 600 bytes, and its response 500.
func Request(field string, lines int) string {
	kind := "mutation"
	if strings.HasSuffix(field, "Quoted") {
		kind = "query"
	}
	return fmt.Sprintf(`{"query":"%s($input:OrderInput!){%s(input:$input)%s}","variables":%s}`, kind, field, Selection, Variables(lines))
}
