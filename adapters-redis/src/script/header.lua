-- Reads the arguments that all keys of a call share. Before this come KIND and `clock`, the server's time. After it
-- come shortcut.lua for a bucket, common.lua, a meter (bucket.lua or window.lua), and decide.lua.
--
-- All times are microseconds, and all numbers are whole. They are stored through '%.0f', as Lua's own conversion to
-- text keeps only 14 digits.

local FORMAT, SECOND = '1', 1000000
local call, most, span, scale, slack = ARGV[1], struct.unpack('<dddd', ARGV[2])
-- The ask for KEYS[index] is ARGV[ASKS + index].
local ASKS = 2

local format = string.format
local clock_text = format('%.0f', clock)
-- One for each key, which starts with '+' if all is granted, '=' if numbers follow, or '-' if the key failed.
local replies = {}
