import { parse, type JSONObject } from "./json.js";

/** The root fields of a GraphQL mutation. A query or a subscription has none. */
export interface Writes {
  /** The values of their `idempotencyKey` arguments. */
  keys: string[];
  /** How many have no such argument. An `Idempotency-Key` header can serve one of them. */
  keyless: number;
}

/** A token, or a bracket with all that it encloses. */
type Node = string | { bracket: string; nodes: Node[] };

const token = /#[^\n\r]*|"""(?:\\"""|[^])*?"""|"(?:\\.|[^"\\])*"|\.\.\.|[$@]?\w+|[^\s,]/g;
const closing = new Map([["{", "}"], ["(", ")"], ["[", "]"]]);

/**
 * Finds the writes in a document, or returns undefined if it cannot tell. The server validates the document, so this
 * reads only as far as the root fields. It ignores `@skip`, and so may count a write that will not run.
 */
export function readWrites(document: string, operationName: unknown, variables: JSONObject): Writes | undefined {
  const definitions = definitionsIn(nest(document) ?? []);
  const [operation, another] = definitions.filter(
    ({ head }) => head[0] !== "fragment" && (!operationName || head[1] === operationName),
  );
  if (!operation || another) return undefined;
  const [kind = "query"] = operation.head;
  const writes: Writes = { keys: [], keyless: 0 };
  if (kind === "query" || kind === "subscription") return writes;
  if (kind !== "mutation") return undefined;

  const fragments = new Map(definitions.filter(({ head }) => head[0] === "fragment").map(({ head, body }) => [head[1], body]));
  for (const fieldArguments of fieldsIn(operation.body, fragments)) {
    const key = keyIn(fieldArguments, variables);
    if (typeof key === "string" && key.trim() !== "") writes.keys.push(key);
    else writes.keyless++;
  }
  return writes;
}

function nest(document: string): Node[] | undefined {
  const root = { bracket: "", nodes: [] as Node[] };
  const open = [root];
  for (const text of document.match(token) ?? []) {
    const group = open[open.length - 1] ?? root;
    if (closing.has(text)) {
      const inner = { bracket: text, nodes: [] };
      group.nodes.push(inner);
      open.push(inner);
    } else if (text === closing.get(group.bracket)) open.pop();
    else if (!text.startsWith("#")) group.nodes.push(text);
  }
  return open.length === 1 ? root.nodes : undefined;
}

const inside = (bracket: string, node: Node | undefined) =>
  typeof node === "object" && node.bracket === bracket ? node.nodes : undefined;

function definitionsIn(nodes: Node[]): { head: Node[]; body: Node[] }[] {
  let start = 0;
  return nodes.flatMap((node, i) => {
    const body = inside("{", node);
    if (!body) return [];
    const head = nodes.slice(start, i);
    start = i + 1;
    return [{ head, body }];
  });
}

/** Returns the arguments of each field in a selection. It takes a fragment out of the map as it follows it, to end cycles. */
function fieldsIn(nodes: Node[], fragments: Map<Node | undefined, Node[]>): Node[][] {
  let inInlineFragment = false;
  return nodes.flatMap((node, i): Node[][] => {
    const next = nodes[i + 1];
    if (node === "...") inInlineFragment = next === "on" || typeof next !== "string" || next.startsWith("@");
    if (inInlineFragment) {
      const body = inside("{", node);
      inInlineFragment = !body;
      return body ? fieldsIn(body, fragments) : [];
    }
    if (nodes[i - 1] === "...") {
      const body = fragments.get(node) ?? [];
      fragments.delete(node);
      return fieldsIn(body, fragments);
    }
    const isField = typeof node === "string" && /^\w/.test(node) && next !== ":" && node !== "__typename";
    return isField ? [inside("(", next) ?? []] : [];
  });
}

function keyIn(fieldArguments: Node[], variables: JSONObject): unknown {
  const value = fieldArguments.find((_, i) => fieldArguments[i - 2] === "idempotencyKey" && fieldArguments[i - 1] === ":");
  if (typeof value !== "string") return undefined;
  return value.startsWith("$") ? variables[value.slice(1)] : parse(value);
}
