package redisstore

import (
	"strconv"

	"github.com/redis/go-redis/v9"
)

type script struct{ source, hash string }

// newScript gives body three functions. A caller cannot know how large a stored value is, and one large reply would
// hold up all the others in its pipeline, so brief replaces a large value with its size. peek reads a key briefly.
// Taking a large value into Lua costs milliseconds, so it asks for the size first, if the user may.
//
// glimpse adds the keys of recollection.go to a script's results, and counts a write. They are the last three arguments.
// With catchUp it also takes other instances' writes as its own, by a write that a replica can confirm.
// In a cluster those keys have a slot of their own, and it adds nothing if that slot has left this primary.
func newScript(flags, body string) script {
	large := strconv.Itoa(largeBytes)
	source := "#!lua" + flags + `
local function brief(held)
  return type(held) == 'string' and #held > ` + large + ` and #held or held
end
local function peek(key)
  local size = redis.pcall('STRLEN', key)
  return type(size) == 'number' and size > ` + large + ` and size or brief(redis.pcall('GET', key))
end
local function glimpse(results, wrote, catchUp)
  local anchor, instance, least = unpack(ARGV, #ARGV - 2)
  if not least or anchor == '' then return results end
  local count, own = anchor .. ':count', anchor .. ':' .. instance
  local seen = redis.pcall('MGET', anchor, count, own)
  if seen.err then return results end
  local all, mine = tonumber(seen[2]) or 0, tonumber(seen[3]) or 0
  if (wrote or catchUp and all > mine) and mine >= tonumber(least) then
    local now = string.format('%d', wrote and all + 1 or all)
    if wrote then redis.call('SET', count, now, 'PX', '` + strconv.FormatInt(factsLife.Milliseconds(), 10) + `') end
    if redis.pcall('SET', own, now, 'PX', '` + strconv.FormatInt(ownLife.Milliseconds(), 10) + `').ok then seen[4] = now end
  end
  results[#results + 1] = seen
  return results
end` + body
	return script{source, redis.NewScript(source).Hash()}
}

// One script takes many writes, which costs the server less than a script for each. For each key it returns 0 if the key
// now holds the new value, and otherwise what it holds. A write that arrives twice writes again, because WAIT covers
// only its own connection's writes.
var (
	createScript = newScript(" flags=allow-cross-slot-keys", `
local results, wrote = {}, false
for i = 1, (#ARGV - 3)/2 do
  local key, value = KEYS[i], ARGV[2*i-1]
  local held = not redis.call('SET', key, value, 'NX', 'PX', ARGV[2*i]) and peek(key)
  if held == value then
    redis.call('SET', key, value, 'KEEPTTL')
    held = false
  end
  results[i], wrote = held or 0, wrote or not held
end
return glimpse(results, wrote)`)

	// Swaps may exceed maxmemory, so that work that has run can record its answer.
	swapScript = newScript(" flags=allow-oom,allow-cross-slot-keys", `
local results, written, wrote = redis.call('MGET', unpack(KEYS)), {}, false
for i, key in ipairs(KEYS) do
  local held, value = written[key] or results[i], ARGV[3*i-1]
  if held == value then
    redis.call('SET', key, value, 'KEEPTTL')
    results[i], wrote = 0, true
  elseif held == ARGV[3*i-2] then
    redis.call('SET', key, value, 'PX', ARGV[3*i])
    results[i], written[key], wrote = 0, value, true
  else
    results[i] = brief(held)
  end
end
return glimpse(results, wrote, true)`)

	// getScript returns a value and its TTL. Any argument asks for the value whole, whatever its size.
	getScript = newScript(" flags=no-writes", `
local held = ARGV[1] and redis.call('GET', KEYS[1]) or peek(KEYS[1])
return held and {held, redis.call('PTTL', KEYS[1])}`)
)

// call starts the script's command, with room for more arguments.
func (s script) call(bySource bool, keys, more int) []any {
	if bySource {
		return append(make([]any, 0, 3+more), "eval", s.source, keys)
	}
	return append(make([]any, 0, 3+more), "evalsha", s.hash, keys)
}
