-- Applies rows to one period of a league's partition, in order. Each goes to its player's group, and a player's first
-- write seats them.
--
-- args   epoch, closed_field, the period with its number and bounds, the scope if the caller gave one, and the rows.
--        Each has an `id`, and `removes`, or `seats` and perhaps `bracket`, `ranks` and what `row.lua` lists
-- reply  as from write_many, with a result for every row. A seated player's is GROUP with the scope, then the result
local args = require("args")
local gate = require("gate")
local index = require("index")
local keys = require("keys")
local kind = require("kind")
local league = require("league")
local linker = require("linker")
local requests = require("requests")
local row = require("row")
local seating = require("seating")
local stamps = require("stamps")
local status = require("status")

-- Most writes find their player seated, and seating takes many functions.
local admit

local function apply(given, period_refusal, has_had_bans)
  local is_banned = has_had_bans and gate.find_bans({ given.id })[1]
  local scope = redis.call("HGET", keys.seats, given.id)
  if scope then
    scope = scope:match("|(.*)")
    if args.scope ~= "" and args.scope ~= scope then return given.removes and status.UNCHANGED or status.OTHER_GROUP end
    if redis.call("HEXISTS", keys.groups, "fixed:" .. scope) == 1 then period_refusal = status.CLOSED end
  elseif not given.removes then
    admit = admit or linker.on_demand(seating.admit)
    local refusal
    scope, refusal = admit(given, period_refusal, is_banned)
    if not scope then return refusal end
  end

  local ranking = league.keys_of(scope or "")
  if kind.removes and given.removes then return row.remove(ranking, given.id, period_refusal, given.conditions) end
  local write, refusal = row.write, period_refusal or is_banned and status.BANNED
  if kind.ranks and given.ranks then write = row.write_and_rank end
  local result, _, has_counted = write(
    ranking,
    given.id,
    given.key,
    refusal,
    given.program,
    given.stamp,
    given.request,
    given.data,
    given.conditions
  )
  if has_counted then index.add(args.period .. ":" .. scope) end
  return { status.GROUP .. scope, result }
end

local period_refusal, has_had_bans = linker.write(gate.check(args.epoch, args.closed_field, "bans"))
local reply = { "" }
local deferral = nil
for at, given in ipairs(args.rows) do
  local result = deferral or apply(given, period_refusal, has_had_bans)
  -- So that no row passes one that has to wait.
  if type(result) == "string" and result:sub(1, 1) == status.LATER then deferral = result end
  reply[at + 1] = result
end
if kind.has_conditions and not index.remove_if_empty(league.keys_of(""), args.period .. ":") then
  index.add(args.period .. ":")
end
if kind.stamped then stamps.save() end
if kind.has_requests then requests.tidy(2 * #args.rows + 5) end
return reply
