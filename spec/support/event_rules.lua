-- Gives a run of the model some of the rules for when a write counts, profiles and a journal.
local plain = require("spec.support.model_run")

local HOUR, DAY = 3600, 86400
-- Noon on 25 March 2027, and the start of summer time in Berlin three days later.
local START, SUMMER = 1805976000, 1806195600

local function is_midnight_in_berlin(_, time) return (time + (time < SUMMER and HOUR or 2 * HOUR)) % DAY == 0 end

-- A run's clock moves by whole hours, so these times are never met exactly.
local function add_calendar(run, sometimes)
  local definition, random = run.definition, run.random
  run.now, run.is_period_start = START, is_midnight_in_berlin
  run.period_start = START - 13 * HOUR
  run.previous_start = run.period_start - DAY
  definition.period = { every = "day", time_zone = "Europe/Berlin", keep = sometimes(random(1, 3)) }
  if definition.ladder then return end
  definition.period.span = not definition.teams and random(1, 2) == 1 and random(2, 4) or nil
  definition.period.open_s = sometimes(19.5 * HOUR)
  definition.opens_at = sometimes(START + 1.5 * HOUR)
  definition.closes_at = sometimes(START + random(6, 12) * DAY + HOUR / 2)
end

return function(run)
  local definition, random = run.definition, run.random
  local function sometimes(value) return random(1, 3) == 1 and value or nil end
  if not definition.league and random(1, 4) > 1 then add_calendar(run, sometimes) end
  if not definition.ladder then
    run.expects = sometimes(true)
    definition.qualifying = sometimes(random(1, 2))
    definition.max_attempts = sometimes(random(1, 3))
    if definition.max_attempts and run.period_start and random(1, 2) == 1 then
      definition.max_attempts = { n = definition.max_attempts, every = "hour" }
    end
    if random(1, 3) > 1 then plain.add_ratings(random, definition) end
    definition.versions = sometimes(true)
    definition.journal_s = random(1, 4) > 1 and 100.25 * HOUR or nil
  end
  -- Whom a revert brings into a snapshot's top depends on who was left out.
  if definition.journal_s then definition.snapshots.top = nil end
  local has_span = type(definition.period) == "table" and definition.period.span
  definition.idle_s = not has_span and random(1, 2) == 1 and random({ 1.5, 8.5, 30.5 }) * HOUR or nil
  definition.profiles = sometimes(true)
end
