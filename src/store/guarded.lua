-- Runs commands if fields of the partition's state are as expected.
--
-- args   checks, each a field and its value, or true for any and false for none; and commands, each a list of
--        words. On a board with teams, the ranking is a team that the commands empty
-- reply  0, or the number of the check that failed
local args = require("args")
local keys = require("keys")
local kind = require("kind")
local linker = require("linker")
local teams = require("teams")

linker.write(true)
for number, check in ipairs(args.checks) do
  local found, expected = redis.call("HGET", keys.state, check[1]), check[2]
  local holds = found == expected or expected == true and found
  if not holds then return number end
end
if kind.teams then teams.disband(keys.ranking(1)) end
for _, words in ipairs(args.commands) do
  redis.call(unpack(words))
end
return 0
