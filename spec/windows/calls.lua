-- What rests on the system: files, threads and the end of the process.
local redis = require("shield.leaderboard.redis")
local url = os.getenv("SPEC_URL")
local lb = redis(url)

local function must(ok, result)
  if not ok then error(tostring(result), 2) end
  return result
end

must(lb:create_board("b", { operator = "add", profiles = true }))
for n = 1, 3000 do
  must(lb.async:set_entry("b", "玩家" .. n % 3, { score = 1 }))
end
must(lb:flush())
assert(must(lb:get_entry("b", "玩家1")).fields.score == 1000)
assert(must(lb:yielding(function() end):count("b")) == 3)

-- The second replaces the first.
for _ = 1, 2 do
  must(lb:export_board("b", "备份.jsonl"))
end
must(lb:delete_board("b"))
must(lb:import_board("备份.jsonl"))
assert(must(lb:get_entry("b", "玩家2")).fields.score == 1000)
local _, err = lb:export_board("b", "\177\184\183\221.jsonl")
assert(err.message:find("UTF-8", 1, true), "a path in GBK must be refused")

must(lb:create_board("left-in-the-queue", {}))
for n = 1, 2000 do
  must(lb.async:set_entry("left-in-the-queue", n, { score = n }))
end
-- This does not close the Lua state.
os.exit(true)
