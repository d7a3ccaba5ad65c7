local function read_cell(bytes, at) return struct.unpack('>d', bytes, at) end
local function is_below(a, b) return a < b end

local function split(key, fields)
  local cells, rest = {}, tonumber(key)
  for index = #fields, 2, -1 do
    cells[index] = rest % fields[index].limit
    rest = (rest - cells[index]) / fields[index].limit
  end
  cells[1] = rest
  return cells
end

local function join(cells, fields)
  local score = cells[1]
  for index = 2, #fields do score = score * fields[index].limit + cells[index] end
  return string.format('%.17g', score)
end

-- Returns nil if the sum does not fit.
local function add(cell, amount, field)
  local sum = add_exactly(field.inverted and field.limit - 1 - cell or cell, amount)
  if not sum or sum < field.min or sum >= field.limit then return nil end
  return field.inverted and field.limit - 1 - sum or sum
end

