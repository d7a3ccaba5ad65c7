-- The model, with ladders, bands and snapshots. A snapshot is simply a copy that is made when its moment comes.
local Model = require("spec.support.model")
local support = require("spec.support")

local Arena = setmetatable({}, { __index = Model })
Arena.__index = Arena

local PLACES = { { name = "place", order = "asc" } }

local function size(ranking)
  local count = 0
  for _ in pairs(ranking) do
    count = count + 1
  end
  return count
end

function Arena.new(definition)
  local model = Model.new(support.merged(definition, definition.ladder and { fields = PLACES } or {}))
  model.snapshots, model.booked, model.copies, model.last_place = {}, {}, {}, 0
  return setmetatable(model, Arena)
end

-- Those that the current period may have.
function Arena.scopes() return { "", "g{1}" } end

function Arena:snapshot(id)
  local found
  for _, snapshot in ipairs(self.snapshots) do
    local is_wanted = id == snapshot.id
      or id == "latest" and (snapshot.is_scheduled or not self.definition.snapshots.every)
    if snapshot.is_whole and is_wanted then found = snapshot end
  end
  return found
end

function Arena:ranking(board)
  if not board.snapshot then return Model.ranking(self, board) end
  local snapshot = self:snapshot(board.snapshot)
  return snapshot and snapshot.scopes[board.scope or ""] or {}
end

-- The last place of the sorted entries that shares its rank with this one.
function Arena:through_tie(sorted, place)
  local shares_ranks = (self.definition.ranking or "ordinal") ~= "ordinal"
  while shares_ranks and sorted[place + 1] and self:are_equal(sorted[place].fields, sorted[place + 1].fields) do
    place = place + 1
  end
  return place
end

function Arena:cap(board)
  local top, most = board.snapshot and self.definition.snapshots.top, self.definition.max_entries
  top = top and self:through_tie(self:sorted(self:ranking(board)), top)
  return top and math.min(top, most or top) or most
end

function Arena:list(board)
  local list = Model.list(self, board)
  for _, entry in ipairs(self.definition.ladder and list or {}) do
    entry.fields = {}
  end
  return list
end

-- Keeps the board as it is now, for a revert to any time before the next step.
function Arena:keep_copy(since)
  local rankings = {}
  for key, ranking in pairs(self.rankings) do
    rankings[key] = {}
    for id, entry in pairs(ranking) do
      rankings[key][id] = support.merged(entry)
    end
  end
  table.insert(self.copies, { since = since, rankings = rankings })
end

function Arena:erase(id)
  for _, copy in ipairs(self.copies) do
    for _, ranking in pairs(copy.rankings) do
      ranking[id] = nil
    end
  end
  for _, snapshot in ipairs(self.snapshots) do
    for _, ranking in pairs(snapshot.scopes) do
      ranking[id] = nil
    end
  end
  return Model.erase(self, id)
end

-- The moment of a snapshot has come.
function Arena:copy(snapshot)
  snapshot.scopes, snapshot.sizes, snapshot.left_out = {}, {}, {}
  snapshot.scope_names, snapshot.week = self:scopes(), self.week
  for _, scope in ipairs(self:scopes()) do
    local copy = {}
    for id, entry in pairs(self:ranking({ scope = scope })) do
      copy[id] = self:qualifies(entry.fields) and support.merged(entry) or nil
    end
    snapshot.scopes[scope], snapshot.sizes[scope] = copy, size(copy)
  end
  table.insert(self.snapshots, snapshot)
end

function Arena:cut_to_top(snapshot)
  local top = self.definition.snapshots.top
  for scope, ranking in pairs(top and snapshot.scopes or {}) do
    local last = self:sorted(ranking)[math.ceil(top * (self.definition.spare_factor or 2.5))]
    local banned = self.banned
    self.banned = {}
    local all = self:sorted(ranking)
    self.banned = banned
    for place = 1, last and #all or 0 do
      for past = all[place] == last and self:through_tie(all, place) + 1 or #all + 1, #all do
        ranking[all[past].player_id] = nil
      end
    end
    if last then snapshot.left_out[scope] = snapshot.sizes[scope] - size(ranking) end
  end
end

-- Makes every snapshot whole, and drops the surplus but for the one with the spared id.
function Arena:maintain(spared)
  local room, needs_latest = self.definition.snapshots.keep, self.definition.snapshots.keep > 0
  for at = #self.snapshots, 1, -1 do
    local snapshot = self.snapshots[at]
    if not snapshot.is_whole then self:cut_to_top(snapshot) end
    snapshot.is_whole = true
    if not snapshot.is_due then
      room = room - 1
      local is_latest = needs_latest and snapshot.is_scheduled
      if room < 0 and snapshot.id ~= spared and not is_latest then table.remove(self.snapshots, at) end
    end
    needs_latest = needs_latest and not snapshot.is_scheduled
  end
end

-- From the first payout of periods on, an unpaid one stays, and so do those after it.
function Arena:awaits_payout(week) return self.pays_periods and week >= self:first_unpaid_week() end

function Arena.first_unpaid_week() return -math.huge end

function Arena:has_expired(week)
  local period = self.definition.period
  local keep = type(period) == "table" and period.keep
  for _, field in ipairs(self.definition.fields) do
    keep = keep and field.carry and math.max(keep, 2) or keep
  end
  return keep and week < self.week - keep and not self:awaits_payout(week)
end

function Arena:expire()
  for key in pairs(self.rankings) do
    if self:has_expired(tonumber(key:match("^[^:]*"))) then self.rankings[key] = nil end
  end
end

function Arena:rank(board, id)
  for _, entry in ipairs(self:list(board)) do
    if entry.player_id == id then return entry.rank end
  end
  return 0
end

-- Those of the earlier leaders who are now worse off.
function Arena:overtaken(board, writer, leaders)
  local overtaken = {}
  for _, entry in ipairs(leaders) do
    local rank = self:rank(board, entry.player_id)
    if entry.player_id ~= writer and (rank == 0 or rank > entry.rank) then
      overtaken[#overtaken + 1] = support.merged(entry, { rank = rank })
    end
  end
  return overtaken
end

function Arena:add_last(ranking, id)
  self.last_place = self.last_place + 1
  ranking[id] = { player_id = id, fields = { place = self.last_place } }
end

function Arena:join(board, id, data)
  if self.banned[id] then return { status = "banned", rank = 0 } end
  local ranking = self:ranking(board)
  local has_changed = not ranking[id] or data ~= nil and data ~= ranking[id].data
  if not ranking[id] then self:add_last(ranking, id) end
  ranking[id].data, ranking[id].written_at = data or ranking[id].data, self.now
  return { status = has_changed and "updated" or "unchanged", rank = self:rank(board, id) }
end

function Arena:swap(board, winner, loser, options)
  local ranking, before, loser_before = self:ranking(board), self:rank(board, winner), self:rank(board, loser)
  local request = self:request_key(board, winner, options.request_id)
  local status = "updated"
  if request and self.requests[request] then
    status = "duplicate"
  elseif self.banned[winner] or self.banned[loser] then
    status = "banned"
  elseif loser_before == 0 or loser_before ~= (options.expect_loser_rank or loser_before) then
    status = "stale"
  elseif before > 0 and before < loser_before then
    status = "unchanged"
  else
    if before == 0 then self:add_last(ranking, winner) end
    ranking[winner].fields, ranking[loser].fields = ranking[loser].fields, ranking[winner].fields
  end
  if status == "updated" or status == "unchanged" then
    self.requests[request or ""], ranking[winner].written_at, ranking[loser].written_at = true, self.now, self.now
  end
  return {
    status = status,
    rank = self:rank(board, winner),
    previous_rank = before,
    loser_rank = self:rank(board, loser),
  }
end

-- The entry that a move leaves in the target, or nil if the two do not fit together.
function Arena:combine_moved(moved, old, operator)
  local entry = support.merged(moved)
  if not old then return entry end
  entry.written_at = math.max(old.written_at, moved.written_at)
  if self.definition.ladder then
    entry.fields, entry.data = old.fields, moved.data or old.data
    return entry
  end
  local given = support.merged(moved.fields)
  for _, field in ipairs(self.definition.fields) do
    if field.start and (operator or "add") == "add" then given[field.name] = given[field.name] - field.start end
  end
  local fields, lost = self:combine(old.fields, given, operator)
  entry.fields, entry.data = fields, not lost and moved.data or old.data
  if self:are_equal(entry.fields, old.fields) then
    entry.stamp = old.stamp
  elseif not self:are_equal(entry.fields, moved.fields) then
    entry.stamp = math.max(old.stamp, moved.stamp)
  end
  return self:fits(entry.fields) and entry or nil
end

-- Whether the move would give a carry twice, or lose one.
function Arena:refuses_move(board, id, to)
  local carries, week = false, self:week_of(board) - 1
  for _, field in ipairs(self.definition.fields) do
    carries = carries or field.carry ~= nil
  end
  if not carries or to == board.scope then return false end
  local has_previous = not self:has_expired(week) and self:ranking({ week = week, scope = board.scope })[id]
  local is_new = not self:ranking(board)[id] and not self:counter(board, id).moved_to
  return not self.definition.teams or is_new and has_previous
end

-- Whether there was an entry, a status that keeps the move out, or nil if two entries do not fit together.
function Arena:move(board, id, to, options)
  local request, moves = self:request_key(board, id, options.request_id and "move/" .. options.request_id), {}
  for _, source in ipairs(self:reached(board, true)) do
    local moved, target = self:ranking(source)[id], support.merged(source, { scope = to })
    if moved then
      table.insert(moves, { source, target, self:combine_moved(moved, self:ranking(target)[id], options.operator) })
    end
  end
  if board.scope == to then return #moves > 0 end
  if request and self.requests[request] then return true end
  if self:untimely(board, true) or #moves == 0 then return self:untimely(board, true) or false end
  for _, move in ipairs(moves) do
    if not move[3] then return nil end
  end
  for _, move in ipairs(moves) do
    local source, target, entry = support.unpack(move)
    if self.definition.ladder and not self:ranking(target)[id] then
      self:add_last(self:ranking(target), id)
      entry.fields = self:ranking(target)[id].fields
    end
    self:ranking(source)[id], self:ranking(target)[id] = nil, entry
    local from, into = self:counter(source, id), self:counter(target, id)
    into.attempts, from.attempts = into.attempts + from.attempts, 0
    into.version = from.version and math.max(from.version, into.version or from.version) or into.version
  end
  if request then self.requests[request] = true end
  return true
end

function Arena:count_before_top(board)
  local snapshot = board.snapshot and self:snapshot(board.snapshot)
  local count = #self:sorted(self:ranking(board)) + (snapshot and snapshot.left_out[board.scope or ""] or 0)
  return math.min(count, self.definition.max_entries or count)
end

function Arena:is_as_good(value, wanted)
  return value == wanted or (value > wanted) == (self.definition.fields[1].order == "desc")
end

function Arena:bands(board)
  local snapshot = board.snapshot and self:snapshot(board.snapshot)
  return snapshot and snapshot.bands or self.definition.bands or {}
end

local function last_rank(band, count)
  return math.min(band.top or math.huge, band.percent and math.ceil(count * band.percent / 100) or math.huge)
end

-- The place in the list of the entry's band.
function Arena:band(bands, entry, count)
  for place, band in ipairs(bands) do
    local has_value = not band.value or self:is_as_good(entry.fields.f1, band.value)
    if has_value and entry.rank <= last_rank(band, count) then return place end
  end
end

-- The entries as `settle` delivers them, but for their grant ids.
function Arena:payout(board)
  local list = self:list(board)
  for _, entry in ipairs(list) do
    local band = self:band(self:bands(board), entry, self:count_before_top(board))
    entry.band = band and self:bands(board)[band].name
  end
  return list
end

-- Those that `compare_to` goes by.
function Arena:earlier_entries(board, baseline)
  return self:list(support.merged(baseline, { scope = board.scope, teams = board.teams }))
end

function Arena:clear(board)
  self.copies = {}
  for _, one in ipairs(self:reached(board, true)) do
    self.rankings[self:counter_key(one)], self.counters[self:counter_key(one)] = nil, nil
  end
end

function Arena:next_band(bands, list, count, place)
  local band, worst, at_the_cut = bands[place], nil, nil
  if not band then return nil end
  local is_dense, limit = self.definition.ranking == "dense", last_rank(band, count)
  for position, entry in ipairs(list) do
    if self:band(bands, entry, count) == place then worst = entry end
    if (is_dense and entry.rank or position) == limit then at_the_cut = entry end
  end
  local goes_by_value = band.value and not (at_the_cut and self:is_as_good(at_the_cut.fields.f1, band.value))
  local is_open = worst ~= nil or goes_by_value
  for earlier = 1, place - 1 do
    local value = bands[earlier].value
    local is_easier = not value or band.value and self:is_as_good(band.value, value)
    if is_easier and last_rank(bands[earlier], count) >= limit then is_open = false end
  end
  if not is_open then return self:next_band(bands, list, count, place - 1) end
  return { band = band.name, rank = worst and worst.rank, value = goes_by_value and band.value or worst.fields.f1 }
end

function Arena:get_band(board, list, entry)
  local bands, count = self:bands(board), self:count_before_top(board)
  local own = self:band(bands, entry, count)
  return {
    rank = entry.rank,
    band = own and bands[own].name,
    next = self:next_band(bands, list, count, (own or #bands + 1) - 1),
  }
end

return Arena
