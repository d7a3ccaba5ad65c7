-- Reads neighbouring entries of one partition. ARGV: shape, limit, cap or 0, anchor, the anchor's arguments.
-- The reply is the first row's index, the ranks above it, the rows and their data.
local limit, cap, anchor = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local total = call('ZCARD', RANKS)
if cap > 0 then total = math.min(total, cap) end

-- `<` on strings would follow the server's locale.
local function sorts_before(a, b)
  for at = 1, math.min(#a, #b) do
    if a:byte(at) ~= b:byte(at) then return a:byte(at) < b:byte(at) end
  end
  return #a < #b
end

-- How many entries come before this place, and whether one is in it.
local function seek(key, id)
  local current = find(id)
  if current and (current == key or PACKED and level(current) == level(key)) then
    return call(RANK, RANKS, member(key, id)), 1
  end
  if not PACKED then
    local bound = '(' .. member(key, id)
    return call('ZLEXCOUNT', RANKS, descending and bound or '-', descending and '+' or bound), 0
  end
  -- Redis cannot search one score's members by name, so they are bisected by index.
  local low = count_better(RANKS, key)
  local high = low + count_equal(key)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if sorts_before(rows(middle, middle)[1], id) ~= descending then low = middle + 1 else high = middle end
  end
  return low, 0
end

local first
if anchor == 'index' then
  first = tonumber(ARGV[5])
elseif anchor == 'end' then
  first = math.max(0, total - limit)
elseif anchor == 'player' then
  local key = find(ARGV[5])
  local index = key and standing(key, ARGV[5]) or total
  first = index >= total and total or math.max(0, math.min(index - math.floor(limit / 2), total - limit))
else
  local before, occupied = seek(ARGV[5], ARGV[6])
  first = math.min(before + occupied * tonumber(ARGV[7]), total)
  if anchor == 'before' then
    limit = math.min(limit, first)
    first = first - limit
  end
end
first = math.min(first, total)
local last = math.min(first + limit, total) - 1
if last < first then return { first, first, {}, {} } end

local list, data = rows(first, last), {}
if call('EXISTS', DATA) == 1 then
  local ids = {}
  for at = 1, #list, ROW_WIDTH do ids[#ids + 1] = select(2, row_at(list, at)) end
  -- `unpack` fails near 8,000 values.
  for from = 1, #ids, 1000 do
    local found = call('HMGET', DATA, unpack(ids, from, math.min(from + 999, #ids)))
    for index = 1, #found do data[from + index - 1] = found[index] end
  end
end
return { first, shares_ranks and count_better(dense and LEVELS or RANKS, (row_at(list, 1))) or first, list, data }
