-- Runs inside the stand-in host, after its C calls.
local lb = shield.leaderboard.redis("leaderboard.default")

assert(
  lb:create_board("lb:global", { fields = { { name = "score", order = "desc" }, { name = "level", order = "desc" } } })
)
assert(select(2, lb:get_entry("lb:global", "player:1")).fields.level == 47)
assert(lb:set_entry("lb:global", "player:3", { score = 500, level = 2 }))
assert(select(2, lb:get_rank("lb:global", "player:3")) == 2)
assert(#select(2, lb:top_n("lb:global", 10)) == 3)
assert(tostring(select(2, lb:top_n("lb:global", 0))):find("^invalid_args"))

local realm = shield.leaderboard.redis("leaderboard.realm")
assert(#select(2, realm:top_n("lb:global", 10)) == 2)

local legacy = shield.leaderboard.redis("leaderboard.legacy")
local _, wrapped = legacy:get_entry("legacy", "wraps")
assert(wrapped.fields.score == 1 and wrapped.fields.level == 2)
for _, binding in ipairs({ "unknown", "cache.default" }) do
  assert(select(2, shield.leaderboard.redis(binding)).code == "module_unavailable")
end

local yielding, paid = lb:yielding(function() shield.sleep(1) end), nil
assert(yielding:delete_board("event"))
assert(yielding:set_entry("event", 1, { score = 1 }, { data = { name = "Ada" } }))
assert(yielding:close_board("event"))
assert(yielding:settle("event", function(entries)
  shield.sleep(1)
  paid = entries[1].data.name
end))
assert(paid == "Ada")

-- Closing the state must flush this.
assert(lb.async:set_entry("states", "closed", { score = 1 }, { operator = "add" }))
