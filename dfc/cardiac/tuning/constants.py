"""The numbers that adapt word-length optimisation to heart cells, and that choose a float format.

Those of the general algorithm are in `dfc.wordlength.constants`, and those of the trials are with
the trials. benchmarks/ablation.py measures what these do to the published models.
"""

# ---- The ranges and the storage of a cell's ports

# The voltage's range extends at least this share of its length beyond all samples, on each side.
LEAST_VOLTAGE_MARGIN = (0.05, 0.05)
# It extends at least these shares of an ordinary beat's height below and above that beat.
LEAST_BEAT_MARGIN = (0.25, 0.35)
# Where its tables have room, it extends up to this share beyond all samples.
MOST_VOLTAGE_MARGIN = (0.25, 0.25)
# Where its tables have room, it extends up to these shares beyond an ordinary beat.
MOST_BEAT_MARGIN = (0.5, 0.75)
# It fills at most this share of a power of two, which leaves room for rounding its ends.
VOLTAGE_FILL = 0.95
# The stimulus holds this many times the strongest sample, or a beat's height in 1 ms if more.
STIMULUS_HEADROOM = 2
# A state's bit costs this many look-up tables, since it is stored for every cell, loaded and read.
STATE_BIT_AREA = 14.0
# A state that outgrows one of these processor words slows the native engine.
PROCESSOR_WORDS = (32, 64)
# That counts as this many look-up tables.
PROCESSOR_WORD_AREA = 20.0

# ---- The trajectories that the adjoint follows

# A trajectory is thinned to this many rows.
ROWS = 1200
# This share of the rows is spread evenly in time, and the rest by how fast the states move.
TIME_SHARE = 0.4
# A state's movement is relative to its range, or to this share of its size if that is more.
LEAST_MOVEMENT = 1 / 100
# At most this many isolated cells of the standard trials are followed.
MOST_CELLS = 8
# A step with more nodes than this is large.
LARGE_STEP = 600
# For a large step, at most this many isolated cells are followed.
MOST_CELLS_OF_LARGE = 4
# Each run-time parameter adds this many cells, up to twice the usual number in all.
CELLS_PER_PARAMETER = 2
# This many of the most sensitive cells are followed in each of the user's runs.
OWN_CELLS = 2
# This many of the most sensitive cells under fast pacing are followed.
FAST_CELLS = 1
# This many of the most sensitive cells under a steady current are followed.
HELD_CELLS = 2
# A trajectory has at most this many beats.
MOST_BEATS = 4
# A trajectory with no beats ends once its states have crossed their ranges this often.
MOST_SWINGS = 24
# A stressed beat counts at most this many times, to stand for periods that are more sensitive.
MOST_STRESS_GAIN = 4
# A trajectory is recorded this many times in an upstroke.
SAMPLES_PER_UPSTROKE = 10
# It is recorded at least this often, in ms.
LONGEST_SAMPLE_MS = 0.1
# It is recorded less often if a trial would otherwise give more values than this.
RECORDED_VALUES = 1 << 25

# ---- The goals

# The first budget for a beat's duration and shape, in bounds.
SHAPE_BUDGET = 0.3
# The first budget for activation times and conduction velocity.
SPEED_BUDGET = 0.4
# The first budget for the stress trials.
STRESS_BUDGET = 0.4
# The first budget for the states.
STATES_BUDGET = 0.5
# A beat's four windows of mean error begin this many APDs after its upstroke.
BEAT_WINDOWS = (0.02, 0.35, 0.75, 1.15)
# The four windows of a trajectory with no beat have their edges at these shares of its length.
QUIET_WINDOWS = (0, 1 / 64, 1 / 16, 1 / 4, 1)
# A cell is at rest this many APDs after its upstroke.
REST_AFTER = 1.5
# A variable's error is relative to its range, or to this share of its size if that is more.
LEAST_SCALE = 1 / 1000
# An isolated cell's voltage may be this many times further off in its upstroke.
UPSTROKE_SLACK = 5
# A wavefront begins at this share of a beat's height.
FRONT_FOOT = 0.01
# In a stress trial, the delay of a premature wave has this share of the weight of a standard one.
STRESS_DELAY_WEIGHT = 0.5
# A stressed beat weighs at most this many times as much as the most sensitive ordinary one.
MOST_STRESS_WEIGHT = 3
# A goal is scaled down if it magnifies an error in the start by more than this, as chaos does.
CHAOTIC_GAIN = 300
# Slow states must not drift over this many beats.
DRIFT_BEATS = 600
# Over those beats, the APD may drift by this many tolerances.
DRIFT_OF_APD = 2.5
# Over those beats, a slow state may drift by this many tolerances.
DRIFT_OF_STATE = 0.5
# A slow state moves by less than this share of itself along a trajectory.
SLOW_MOVEMENT = 0.1
# A slow state keeps more than this share of an error from one beat to the next.
SLOW_RETENTION = 0.5

# ---- Steering by the measured errors

# A lost beat says little about the precision, so it steers as this many times the aim.
LOST_BEAT = 3
# A state's error differs little from run to run, so only this share of it steers.
STATE_DISCOUNT = 0.75

# ---- Exact time

# A time counter runs for at least this many steps before it overflows.
COUNTED_STEPS = 2**28
# Functions of time see this many bits below one step.
TIME_READ_BITS = 12
# A constant in a function of time has at least this many significant bits.
TIME_CONSTANT_BITS = 24
# A function of time is sampled at this many time points to find its range.
TIME_SAMPLES = 1 << 16
# It is sampled at this many to see whether it grows without bound.
GROWTH_SAMPLES = 1 << 12
# It is bounded if the second half of the longest run widens its range by at most this factor.
BOUNDED_GROWTH = 1.25
# If it is not, its range is this many times what the trials saw.
TIME_HEADROOM = 4
# Its range extends by this share on each side.
TIME_MARGIN = 1 / 64
# The trials meet this many edges of each condition on time.
EDGES_MET = 3
# At most this many cells are added to the trials to meet them.
MOST_LATE_CELLS = 32

# ---- The narrowest floating-point format

# A float has at least this many bits of mantissa and of exponent.
FEWEST_FLOAT_BITS = 4
# Its exponent holds this many times the largest value on the calibration.
FLOAT_HEADROOM = 16
# That value is looked for in about this many samples.
FLOAT_SAMPLES = 5000
# The search changes the mantissa by at most this many bits at a time.
LONGEST_JUMP = 8
# After a failed validation it adds at most this many, and widens the exponent if that is too few.
VALIDATION_JUMP = 2
