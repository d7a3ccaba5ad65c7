-- What the examples do not touch and a Lua version could get wrong: integers, the queue, yields and errors.
local server = require("shield.leaderboard.testing").start()
local lb = require("shield.leaderboard.redis")(server.config)

assert(lb:create_board("b", { fields = { { name = "score", type = "int64" } } }))
local _, ticket = assert(lb.async:set_entry("b", 42, { score = "1009651914519660511" }, { data = { 1.5, {} } }))
assert(ticket:wait())

local ok, entry
local read = coroutine.wrap(function()
  ok, entry = lb:yielding(coroutine.yield):get_entry("b", 42.0)
end)
while ok == nil do
  read()
end
assert(ok and tostring(entry.fields.score) == "1009651914519660511" and entry.data[1] == 1.5)
assert(tostring(select(2, lb:top_n("b", 0))):find("^invalid_args: "))
server:stop()
