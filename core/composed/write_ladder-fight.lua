-- Composed from write_ladder.lua for {"ladder":true} and [Reports].
-- KEYS: state, ranks
local args_epoch, args_closed_field, args_rows = cmsgpack.unpack(ARGV[1])
local function gate_check(epoch, closed_field, ban_field)
  do
    local state = redis.call("HMGET", KEYS[1], "open", closed_field, ban_field)
    return state[1] == epoch, state[2] and ("c") or false, state[3]
  end
end
local function ladder_rank(ranking, id) return (redis.call("ZRANK", ranking.ranks, id) or -1) + 1 end
local function gate_find_bans(ids)
  local fields = {}
  for at = 1, #ids do
    fields[at] = "ban:" .. ids[at]
  end
  return redis.call("HMGET", KEYS[1], unpack(fields))
end
local function ladder_refusal(move, loser_rank, period_refusal, has_had_bans)
  if period_refusal then return period_refusal end
  if has_had_bans then
    local bans = gate_find_bans({ move.id, move.loser })
    if bans[1] or bans[2] then return ("b") end
  end
  if loser_rank == 0 or move.expected_rank and move.expected_rank ~= loser_rank then return ("s") end
end
local function layout_find_all(ranking, ids) return redis.call("ZMSCORE", ranking.ranks, unpack(ids)) end
local function layout_place_all(ranking, ids, olds, news)
  local scores, count = {}, 0
  for at = 1, #ids do
    local new = news[at]
    if new and new ~= olds[at] then
      scores[count + 1] = new
      scores[count + 2] = ids[at]
      count = count + 2
    end
  end
  if count > 0 then redis.call("ZADD", ranking.ranks, unpack(scores)) end
end
local function entries_move_all(ranking, ids, olds, news)
  do
    layout_place_all(ranking, ids, olds, news)
  end
end
local function ladder_new_place() return string.format("%d", redis.call("HINCRBY", KEYS[1], "place", "1")) end
local function ladder_swap(ranking, move, period_refusal, has_had_bans)
  local winner_rank, loser_rank = ladder_rank(ranking, move.id), ladder_rank(ranking, move.loser)
  local refusal = ladder_refusal(move, loser_rank, period_refusal, has_had_bans)
  if refusal then return { refusal, winner_rank, winner_rank, loser_rank } end
  if winner_rank > 0 and winner_rank < loser_rank then
    return { ("n"), winner_rank, winner_rank, loser_rank }
  end
  local ids = { move.id, move.loser }
  local places = layout_find_all(ranking, ids)
  entries_move_all(ranking, ids, places, { places[2], places[1] or ladder_new_place() })
  local new_loser_rank = winner_rank > 0 and winner_rank or redis.call("ZCARD", ranking.ranks)
  return { ("u"), loser_rank, winner_rank, new_loser_rank }
end
local is_let_through, period_refusal, has_had_bans = gate_check(args_epoch, args_closed_field, "bans")
if is_let_through then
local ranking = { ranks = KEYS[2] }
local reply = { "" }
for at, move in ipairs(args_rows) do
  do
    reply[at + 1] = ladder_swap(ranking, move, period_refusal, has_had_bans)
  end
end
return reply
end
return false
