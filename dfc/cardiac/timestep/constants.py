"""The numbers that decide the choice of dt. `dfc.check` holds a run's step to the same bounds.

The height of a beat is the distance from its resting voltage to its peak.
"""

# The steps to choose from, in ms. Each divides 0.1. The last only serves to judge the others.
STEPS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001)
DIFFUSION_MARGIN = 0.75  # dt is at most this share of diffusion's limit; the membrane uses the rest
STEPS_IN_A_PULSE = 2  # the briefest pulse in a model's equations lasts at least this many steps
FINEST_TIME_MS = 0.001  # dt need not divide a run's time that is not a multiple of this

# The bounds on the error of the step.
APD_BOUND = 0.006  # on APD90, as a share of itself
PEAK_BOUND = 0.02  # on a beat's peak, as a share of its height
PEAK_BOUND_MV = 2.4  # and in the voltage's own units
REST_BOUND = 0.002  # on the resting voltage, as a share of the height
TIMING_BOUND = 0.01  # on the time of an upstroke, as a share of the time since the start
TIMING_BOUND_MS = 0.5  # plus this
VELOCITY_BOUND = 0.03  # on the conduction velocity, on the same grid
STABILITY_VELOCITY_BOUND = 0.1  # on the velocity in a cable that is only there to show instability
OTHER_PEAK_BOUND = 0.01  # on the peak of each other variable, such as calcium or a current
MEAN_BOUND = 0.02  # on such a variable's mean, as a share of its greatest size
PATH_BOUND = 0.002  # with no action potential, on each variable's RMS error over its range

# Comparing two runs.
RESTS_COMPARED = 3  # the rest is compared before this many beats; later it only repeats the APD
TO_PEAK_MS = 20.0  # a beat that starts this near the end may not have peaked
SMALLEST_PEAK = 0.1  # a peak counts as at least this share of the variable's greatest size
SMALLEST_RANGE = 0.01  # a variable's range counts as at least this share of its greatest size
EARLY_SWINGS = 8  # a path is compared as a whole until it has covered its range this many times
LATE_PARTS = 16  # the rest is cut into this many parts, so that a growing phase error shows
PHASE_EFFORT = 10  # dt may get this many times shorter for the sake of that phase alone
AFTERDEPOLARISATION = 0.02  # a late rise of this share of the height is an afterdepolarisation
LATE_IN_A_BEAT = 0.35  # a rise is late after this share of the beat
CUT_SHORT_MS = 300.0  # a beat that the end cuts off sooner than this may still be in its dome
# The order of accuracy that it is safe to assume, if not 1. A switch in the equations spoils RK4's
# fourth, and an upstroke of a few steps spoils the second of rush-larsen-2.
ORDERS = {"rk4": 2}

# Chaos, which no step can follow. It shows as a large response to a tiny perturbation.
STATE_PERTURBATION = 1e-9  # the relative change of each state, in a system with no voltage
HOLDING_PERTURBATION = 1e-8  # with a voltage, a current that moves it by this share in each ms
CHAOS_ONSET = 0.01  # chaos is taken to begin where the response reaches this share of a bound
CHAOS_ONSET_OF_STATES = 1e-6  # or this share, if only the initial state was perturbed
CHAOTIC_MEASURE = 0.1  # a measure is excused only if its response passes this share of its bound
SUSPECT_SHARE = 0.5  # chaos is looked for when an error passes this share of its bound
SUSPECT_DT_MS = 0.005  # early in a run, it is looked for only once dt is below this

# How long the trials last, in ms.
HORIZON_MS = 1000.0  # a cell is followed for at least this long
AFTER_A_PULSE_MS = 800.0  # and for this long after each pulse
TRAIN_MS = 3000.0  # and for this long under periodic pacing
FURTHEST_PULSE_MS = 10_000.0  # but a pulse that would need longer than this does not count
SHORTEST_HORIZON_MS = 10.0  # the least for a system with no voltage, under a run's own options
INPUT_HOLD_MS = 20.0  # each input of such a system is held at each end of its range for this long
LONGEST_PIECE_MS = 20_000.0  # at most this much of a run is compared in one piece
MOST_RECORDED_VALUES = 1 << 23  # and no more of it than gives this many recorded values
LATER_PIECE_MS = 4000.0  # further pieces of a longer run last this long
LATER_PIECE_PERIODS = 3  # or this many periods of its pacing, if that is longer
MOST_LATER_PIECES = 6  # how many further pieces are compared

# A solution that grows without bound, as eᵗ does, is compared only while it is small.
UNBOUNDED_GROWTH = 1e6  # it has grown to this many times its first size
UNBOUNDED_SAMPLES = 10  # it lasted at least this many samples, which an unstable method does not
BEFORE_OVERFLOW = 0.9  # a run's own duration is cut to this share of the time until it overflowed

# Which cells stand for a tissue.
MOST_CELLS = 24  # how many uncoupled cells are tried, unless there are more extremes
MOST_COUPLED_CELLS = 4  # how many cells of a coupled tissue are, unless there are more extremes
MOST_KINDS = 16  # how many cell types, and how many different protocols, count as extremes
MOST_EXTREMES = 64  # how many extremes are tried in all
CANDIDATE_CELLS = 1024  # the other cells are picked from this many, spread over the tissue
MOST_CORNERS = 8  # every corner of the run-time ranges is tried if there are at most this many
FATAL_PUSH = 1e4  # a stimulus that moves the voltage further in 1 ms is left to the real run
GREATEST_PUSH = 150.0  # a coupled cell's stimulus moves it this far; neighbours would take the rest
GREATEST_PUSH_MS = 2  # within this long

# Exciting cells that stay at rest, since waves or a later run may excite them.
MILLIVOLT_PULSES = (50.0,)  # the amplitudes of 1 ms that are tried in turn on a voltage in mV
SCALED_PULSES = (0.5, 1.0, 50.0)  # and those for a voltage that rests near zero
PULSE_START_MS = 10  # when that pulse comes
EXCITED_GAIN = 1.2  # a cell is excited if it moves this many times as far as the pulse pushes it

# The cables on which the velocity is compared.
CABLES = (3, 16)  # the least and the greatest number of them
QUARTER_CELLS = (8, 64)  # the least and the greatest length of a quarter of a cable
QUARTER_REACH = 4  # the least grows by this many cells for each unit of sqrt(D) / dx
PROBE_QUARTERS = (1.5, 3.25)  # the near and the far probe lie this many quarters along
CABLE_PULSE = 0.6  # a pulse of 1 ms moves the first quarter by this share of the height
CABLE_STAGGER_MS = 0.037  # each cable's pulse comes this much later, at another part of a step
AT_REST = 0.1  # a cell that starts within this share of the height of rest keeps its own state
SHORTEST_TRANSIT_MS = 1e-3  # probes that fire closer together than this fired by themselves
WEAK_COUPLING = 0.5  # the weakest coupling gets a cable if it is below this share of the strongest
TOTAL_COUPLING = 1.5  # the sum over all axes gets one if it is above this many times the strongest

# The trial of a shock, on the tissue itself.
LONGEST_SHOCK_MS = 10.0  # a longer shock is cut to this
AFTER_A_SHOCK_MS = 2  # the trial goes on for this long
SHOCK_REACH = 2  # the cells within this many steps of the most driven ones are compared

# Choosing between methods.
STATE_WORK = 10  # keeping a state costs as much as this many operations
RIVAL_STEP = 0.5  # the first-order method is tried down to this share of the second-order one's dt

# At a dt of the user's.
MOST_STABILITY_STEPS = 100_000  # a method is run for this many steps to see whether it is stable
MOST_NEWTON_STEPS = 20_000  # backward Euler is run for this many to see whether it converges
HARDEST_NEWTON_STEPS = 500  # and is examined at this many, those in which a state moves furthest
