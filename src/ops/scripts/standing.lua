-- How many entries are placed before the player, and how many ranks lie above theirs.
local function standing(key, id)
  local index = call(RANK, RANKS, member(key, id))
  if not index then error('player is missing from the ranking') end
  return index, shares_ranks and count_better(dense and LEVELS or RANKS, key) or index
end

