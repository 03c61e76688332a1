package adopt

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/gqlonce/gqlonce/internal/marked"
)

// report is what check prints. Its JSON is a contract: members may be added, and none is renamed or removed.
type report struct {
	Mutations []mutation       `json:"mutations"`
	Findings  []marked.Finding `json:"findings"`
	Warnings  []marked.Finding `json:"warnings"`
}

type status string

const (
	keyed       status = "keyed"
	exempt      status = "exempt"
	unprotected status = "unprotected"
)

type mutation struct {
	Name             string  `json:"name"`
	Status           status  `json:"status"`
	File             string  `json:"file"`
	Line             int     `json:"line"`
	Required         bool    `json:"required,omitempty"`
	Key              string  `json:"key,omitempty"`
	OnFailure        string  `json:"onFailure,omitempty"`
	RetentionSeconds float64 `json:"retentionSeconds,omitempty"`
	ExemptBy         string  `json:"exemptBy,omitempty"`
	// Mutations are those under a namespace, which all have its policy.
	Mutations []mutation `json:"mutations,omitempty"`
}

func describe(field *ast.FieldDefinition, policy marked.Policy) mutation {
	m := mutation{
		Name: field.Name, Status: unprotected, File: field.Position.Src.Name, Line: field.Position.Line,
		Required: policy.Required, RetentionSeconds: policy.Retention.Seconds(), ExemptBy: strings.Join(policy.By, "."),
	}
	if key := strings.Join(policy.Key, "."); key != marked.KeyArgument {
		m.Key = key
	}
	switch {
	case policy.Rerun:
		m.Status, m.OnFailure = keyed, "RERUN"
	case policy.Keyed:
		m.Status, m.OnFailure = keyed, "HOLD"
	case policy.By != nil:
		m.Status = exempt
	}
	return m
}

func (m mutation) policy() string {
	var parts []string
	if m.OnFailure != "" {
		parts = append(parts, m.OnFailure)
	}
	if m.Key != "" {
		parts = append(parts, "key in "+m.Key)
	}
	if m.Required {
		parts = append(parts, "key required")
	}
	if m.RetentionSeconds > 0 {
		parts = append(parts, fmt.Sprint("kept for ", time.Duration(m.RetentionSeconds*float64(time.Second))))
	}
	if m.ExemptBy != "" {
		parts = append(parts, "exempt by "+m.ExemptBy)
	}
	return strings.Join(parts, ", ")
}

func (r report) named(s status) (names []string) {
	for _, m := range r.Mutations {
		if m.Status == s {
			names = append(names, m.Name)
		}
	}
	return names
}

func (r report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r report) writeText(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	counts := map[status]int{}
	for _, root := range r.Mutations {
		counts[root.Status] += max(len(root.Mutations), 1)
		for _, m := range append([]mutation{root}, root.Mutations...) {
			fmt.Fprintln(table, strings.TrimSpace(fmt.Sprintf("%s\t%s\t%s:%d  %s", m.Status, m.Name, m.File, m.Line, m.policy())))
		}
	}
	fmt.Fprintf(table, "%d keyed, %d exempt, %d unprotected\n", counts[keyed], counts[exempt], counts[unprotected])
	for _, warning := range r.Warnings {
		warning.Subject = "warning: " + warning.Subject
		fmt.Fprintln(table, warning)
	}
	for _, finding := range r.Findings {
		fmt.Fprintln(table, finding)
	}
	return table.Flush()
}
