// Package steps is a shop whose effects are steps, behind a generated gqlgen server. It is the worked example of
// docs/steps.md, and its tests run it as a process that they can kill.
package steps

//go:generate go tool gqlgen generate
