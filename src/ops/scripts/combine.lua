-- Combines a write with the entry that is there. A program has one step for each field: a letter and a cell.
local KEEP, ADD, BEST, BEST_TOGETHER = string.byte('kabg', 1, 4)
local capacity, request_ttl_ms, fields_at = struct.unpack('>dd', ARGV[1], settings_at)
local fields

local function read_fields()
  fields = {}
  local at = fields_at
  for index = 1, field_bytes / 8 do
    local integer, inverted, min, limit
    integer, inverted, min, limit, at = struct.unpack('>BBdd', ARGV[1], at)
    fields[index] = { integer = integer == 1, inverted = inverted == 1, min = min, limit = limit }
  end
end

local function beats(a, b) return is_below(a, b) ~= descending end

-- Returns the new key and whether the write lost to the entry, or nil and the field whose sum does not fit.
local function combine(old, program)
  if not fields then read_fields() end
  local cells, contested, wins = split(old, fields), false, nil
  for index = 1, #fields do
    local step, cell, given = program:byte(index * 9 - 8), cells[index], read_cell(program, index * 9 - 7)
    if step == ADD then
      cell = add(cell, given, fields[index])
      if not cell then return nil, index end
    elseif step == BEST_TOGETHER then
      contested = true
      if wins == nil and given ~= cell then wins = beats(given, cell) end
      if wins then cell = given end
    elseif step ~= KEEP and (step ~= BEST or beats(given, cell)) then
      cell = given
    end
    cells[index] = cell
  end
  return join(cells, fields), contested and not wins
end

