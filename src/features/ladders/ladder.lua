-- A ladder is a packed, ascending ranking of places. No place is given out twice, so a hidden player's stays free.
local entries = require("entries")
local gate = require("gate")
local idleness = require("idleness")
local keys = require("keys")
local kind = require("kind")
local layout = require("layout")
local requests = require("requests")
local status = require("status")

local ladder = {}

---@return string place
function ladder.new_place() return string.format("%d", redis.call("HINCRBY", keys.state, "place", "1")) end

---Keeps the places that were copied from elsewhere from being given out.
---@param places string[]
function ladder.reserve(places)
  local last = tonumber(redis.call("HGET", keys.state, "place")) or 0
  for _, place in ipairs(places) do
    last = math.max(last, math.ceil(place + 0))
  end
  redis.call("HSET", keys.state, "place", string.format("%d", last))
end

---The backup of a live ladder can show two players in one place. The second then gets one just behind it.
---@return string place
function ladder.free_place(ranking, id, place)
  local free, step = place, 1
  while step > 1e-6 and (redis.call("ZRANGEBYSCORE", ranking.ranks, free, free, "LIMIT", "0", "1")[1] or id) ~= id do
    step = step / 2
    free = string.format("%.17g", place + step)
  end
  return step > 1e-6 and free or ladder.new_place()
end

---@return integer rank 0 for a player who is not on the ladder
function ladder.rank(ranking, id) return (redis.call("ZRANK", ranking.ranks, id) or -1) + 1 end

---@return [string, integer] result the status and the rank
function ladder.join(ranking, move, period_refusal, has_had_bans)
  if period_refusal then return { period_refusal, 0 } end
  if has_had_bans and gate.find_bans({ move.id })[1] then return { status.BANNED, 0 } end
  local has_changed = not layout.find(ranking, move.id)
  if has_changed then entries.move(ranking, move.id, false, ladder.new_place()) end
  if kind.has_data and move.data and entries.set_data(ranking, move.id, move.data) then has_changed = true end
  if kind.idles then idleness.touch(ranking, move.id) end
  return { has_changed and status.UPDATED or status.UNCHANGED, ladder.rank(ranking, move.id) }
end

---@return string? status why the swap does not count, if it does not
function ladder.refusal(move, loser_rank, period_refusal, has_had_bans)
  if kind.has_requests and move.request then
    if requests.is_remembered(redis.call("ZSCORE", keys.requests, move.request)) then return status.DUPLICATE end
  end
  if period_refusal then return period_refusal end
  if has_had_bans then
    local bans = gate.find_bans({ move.id, move.loser })
    if bans[1] or bans[2] then return status.BANNED end
  end
  if loser_rank == 0 or move.expected_rank and move.expected_rank ~= loser_rank then return status.STALE end
end

---@return [string, integer, integer, integer] result the status, the winner's rank now and before, and the loser's now
function ladder.swap(ranking, move, period_refusal, has_had_bans)
  local winner_rank, loser_rank = ladder.rank(ranking, move.id), ladder.rank(ranking, move.loser)
  local refusal = ladder.refusal(move, loser_rank, period_refusal, has_had_bans)
  if refusal then return { refusal, winner_rank, winner_rank, loser_rank } end
  if kind.has_requests and move.request then redis.call("ZADD", keys.requests, requests.new_score(), move.request) end
  if kind.idles then
    idleness.touch(ranking, move.id)
    idleness.touch(ranking, move.loser)
  end
  if winner_rank > 0 and winner_rank < loser_rank then
    return { status.UNCHANGED, winner_rank, winner_rank, loser_rank }
  end

  local ids = { move.id, move.loser }
  local places = layout.find_all(ranking, ids)
  entries.move_all(ranking, ids, places, { places[2], places[1] or ladder.new_place() })
  local new_loser_rank = winner_rank > 0 and winner_rank or redis.call("ZCARD", ranking.ranks)
  return { status.UPDATED, loser_rank, winner_rank, new_loser_rank }
end

return ladder
