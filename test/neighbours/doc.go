// Package neighbours tests the middleware beside what gqlgen servers already use, and holds the code of
// docs/recipes.md. Package shop is an application; single and split are its code as gqlgen generates it in two ways.
package neighbours
