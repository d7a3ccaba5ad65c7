-- The model, with a league. Each week has its `seats` by player, and its `groups` by scope.
local Arena = require("spec.support.arena_model")
local support = require("spec.support")

local WEEK, MONDAY = 7 * 86400, 4 * 86400

local League = setmetatable({}, { __index = Arena })
League.__index = League

function League.new(definition, shard_of)
  local model = setmetatable(Arena.new(definition), League)
  model.definition, model.shard_of = definition, shard_of
  model.weeks, model.latest, model.chosen = {}, {}, {}
  return model
end

function League:period(week)
  self.weeks[week] = self.weeks[week] or { seats = {}, groups = {}, scopes = {}, open = {}, counts = {}, sealed = {} }
  return self.weeks[week]
end

function League:scopes() return support.joined(self:period(self.week).scopes) end

function League:tier_name(tier)
  local given = self.definition.league.tiers[tier]
  return type(given) == "table" and given.name or given
end

function League:group_of(board, id)
  if board.scope then return board.scope end
  if not board.snapshot then
    local seat = self:period(self:week_of(board)).seats[board.player or id]
    return seat and seat.scope or "none"
  end
  local snapshot = self:snapshot(board.snapshot)
  for scope, ranking in pairs(snapshot and snapshot.scopes or {}) do
    if ranking[board.player or id] then return scope end
  end
  return "none"
end

-- The selector with the scope that the league would find.
function League:resolve(board, id)
  return { period = board.period, snapshot = board.snapshot, scope = self:group_of(board, id) }
end

function League:standings(week, scope)
  local group, rules = self:period(week).groups[scope], self.definition.league
  local list = self:numbered(self:sorted(self.rankings[week .. ":" .. scope] or {}), "rank")
  local tier, counted =
    type(rules.tiers[group.tier]) == "table" and rules.tiers[group.tier] or rules, math.min(#list, rules.size)
  local up = group.tier < #rules.tiers and math.ceil(tier.promote * counted / rules.size) or 0
  local down = group.tier > 1 and math.floor(tier.demote * counted / rules.size) or 0
  local has_met_zero = false
  for place, entry in ipairs(list) do
    entry.zone = place <= up and "promote" or place > #list - down and "demote" or "stay"
    has_met_zero = has_met_zero or self.definition.fields[1].order == "desc" and entry.fields.f1 == 0
    if place <= up and has_met_zero then entry.zone = "stay" end
    if place > 1 and list[place - 1].rank == entry.rank then entry.zone = list[place - 1].zone end
    if group.results then
      entry.rank, entry.zone = group.results[entry.player_id].rank, group.results[entry.player_id].zone
    end
  end
  return list
end

function League:list(board)
  local week = self:week_of(board)
  if board.snapshot or not self:period(week).groups[board.scope] then return Arena.list(self, board) end
  local list = self:standings(week, board.scope)
  for _, entry in ipairs(list) do
    entry.zone = nil
  end
  return list
end

function League:earlier_entries(_, baseline, ids)
  local entries = {}
  for _, id in ipairs(ids) do
    for _, entry in ipairs(self:list(self:resolve(baseline, id))) do
      entries[#entries + 1] = entry.player_id == id and entry or nil
    end
  end
  return entries
end

function League:fix(week, scope)
  local group, results = self:period(week).groups[scope], {}
  if group.results then return end
  for _, entry in ipairs(self:standings(week, scope)) do
    results[entry.player_id] = entry
  end
  local ranking = self.rankings[week .. ":" .. scope] or {}
  for id, entry in pairs(ranking) do
    ranking[id] = self:qualifies(entry.fields) and entry or nil
  end
  group.results, group.returned = results, {}
end

-- Whether the player's entry has been hidden since before its group was fixed.
function League:awaits_result(week, id)
  local period = self:period(week)
  local group = period.seats[id] and period.groups[period.seats[id].scope]
  local entry = group and group.results and self:ranking({ week = week, scope = group.scope })[id]
  return entry and self:qualifies(entry.fields) and not group.results[id] and group
end

function League:unban(id)
  local was_banned = self.banned[id]
  Arena.unban(self, id)
  for week in pairs(was_banned and self.weeks or {}) do
    local group = self:awaits_result(week, id)
    local list = group and self:numbered(self:sorted(self.rankings[week .. ":" .. group.scope]), "rank") or {}
    for place, entry in ipairs(list) do
      local function fixed_rank(other) return other and group.results[other.player_id].rank end
      if entry.player_id == id then
        local rank =
          math.max(math.min(entry.rank, fixed_rank(list[place + 1]) or entry.rank), fixed_rank(list[place - 1]) or 1)
        group.results[id], group.returned[id] = { rank = rank, zone = "stay" }, true
      end
    end
  end
end

-- Those who have a result, and were not erased since.
function League:count_fixed(week, scope)
  local count = 0
  for id in pairs(self.rankings[week .. ":" .. scope]) do
    count = count + (self:period(week).groups[scope].results[id] and 1 or 0)
  end
  return count
end

-- For a payout, or else those that are past `keep` and wait for none.
function League:fix_ended_weeks(for_payout)
  for week, period in pairs(self.weeks) do
    local is_due = for_payout and week < self.week or self:has_expired(week)
    for _, scope in ipairs(is_due and period.scopes or {}) do
      self:fix(week, scope)
      period.sealed[period.groups[scope].shard] = true
    end
  end
end

-- How the week of a seat went, or would end now.
function League:result(seat, id)
  local group = self:period(seat.week).groups[seat.scope]
  local found = group.results and not group.returned[id] and group.results[id]
  for _, entry in ipairs(group.results and {} or self:standings(seat.week, seat.scope)) do
    if entry.player_id == id then found = entry end
  end
  return found or { rank = 0, zone = "stay" }
end

function League:first_unpaid_week()
  local first = self.week
  for week, period in pairs(self.weeks) do
    if period.scopes[1] and not period.is_closed and not period.is_gone then first = math.min(first, week) end
  end
  return first
end

function League:last_seat(id, week)
  local seat = self.latest[id]
  while seat and seat.week >= week do
    seat = seat.earlier
  end
  return seat
end

League.MOVES = { promote = 1, stay = 0, demote = -1 }

function League:next_tier(id, week)
  local last = self:last_seat(id, week)
  if self.chosen[id] or not last then return self.chosen[id] or 1 end
  local dropped = (self.definition.league.idle_drop or 0) * (week - last.week - 1)
  return math.max(1, last.tier + League.MOVES[self:result(last, id).zone] - dropped)
end

function League:seat(week, id, bracket, is_late)
  local period, rules, shard, last = self:period(week), self.definition.league, self.shard_of[id], self.latest[id]
  if last then self:fix(last.week, last.scope) end
  local tier = self:next_tier(id, week)
  local key = table.concat({ shard, tier, bracket or "" }, "/")
  local group = period.open[key]
  if not group or group.results or group.taken >= rules.size + (is_late and rules.overflow or 0) then
    local count = period.counts[shard] or 0
    local scope = ("%s:%d"):format(self:tier_name(tier), count * (self.definition.shards or 1) + shard + 1)
    group = { scope = scope, tier = tier, taken = 0, shard = shard }
    period.counts[shard], period.open[key], period.groups[scope] = count + 1, group, group
    table.insert(period.scopes, scope)
  end
  group.taken, self.chosen[id] = group.taken + 1, nil
  self.latest[id] = { week = week, tier = tier, scope = group.scope, earlier = last }
  period.seats[id] = self.latest[id]
end

function League.request_key(_, _, id, request_id) return request_id and id .. "\0/" .. request_id end

function League:is_closed_to(week, id)
  local period = self:period(week)
  local seat, latest = period.seats[id], self.latest[id]
  if period.is_closed then return true end
  if seat then return period.groups[seat.scope].results ~= nil end
  return period.sealed[self.shard_of[id]] or latest ~= nil and latest.week > week
end

function League:counter_key(board) return tostring(self:week_of(board)) end

-- Returns the status, or nil if a value is out of its range.
function League:write(board, id, given, options)
  local week, refusal = self:week_of(board), self:refusal(self:resolve(board, id), id, options)
  local is_seated = self:period(week).seats[id]
  if refusal == "duplicate" then return refusal end
  if self:is_closed_to(week, id) then return "closed" end
  if refusal and not is_seated then return refusal end
  if not is_seated then
    if not self:fits((self:combine(nil, given, options.operator, self:start(board, id)))) then return nil end
    self:seat(week, id, options.bracket, week < self.week or (self.now - MONDAY) % WEEK >= WEEK * 3 / 4)
  end
  return Arena.write(self, self:resolve(board, id), id, given, options)
end

function League:erase(id)
  for _, period in pairs(self.weeks) do
    period.seats[id] = nil
  end
  self.latest[id], self.chosen[id] = nil, nil
  return Arena.erase(self, id)
end

return League
