-- Finds players. ARGV: shape, what else to fetch, ids. For each id the reply has the key, the index, the ranks
-- above, and the data or the number of entries ranked below.
local with_data = ARGV[2] == 'data' and call('EXISTS', DATA) == 1
local total = ARGV[2] == 'below' and call('ZCARD', RANKS)
local reply = {}
for at = 3, #ARGV do
  local id, base = ARGV[at], (at - 3) * 4
  local key, index, above, extra = find(id), 0, 0, false
  if key then
    index, above = standing(key, id)
    if total then
      extra = total - (shares_ranks and count_better(RANKS, key) + count_equal(key) or index + 1)
    else
      extra = with_data and call('HGET', DATA, id)
    end
  end
  reply[base + 1], reply[base + 2], reply[base + 3], reply[base + 4] = key, index, above, extra
end
return reply
