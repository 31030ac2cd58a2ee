# Stands in for Vivado: tclsh vivado.tcl -mode batch -source SCRIPT
# It knows only the commands that dfc writes, checks what they name, and prints each property.
# The environment's SLACK is the set-up slack, HOLD that for hold, and FAILS a command that fails.

set sources ""
set constraints {}
set clocks {}

proc read_verilog {files} {
    foreach name $files { append ::sources [read [open $name]] }
}
proc read_xdc {name} { lappend ::constraints $name }

proc synth_design {args} {
    set top [dict get $args -top]
    if {![regexp "module $top \\((\[^)\]*)\\);" $::sources -> ports]} { error "no module $top" }
    foreach port [split $ports ,] {
        set name [lindex [split $port] end]
        if {[regexp {\[(\d+):0\]} $port -> high]} {
            for {set bit 0} {$bit <= $high} {incr bit} { set ::placed($name\[$bit\]) {} }
        } else {
            set ::placed($name) {}
        }
    }
    puts "part [dict get $args -part]"
    # Constraints may use only their own commands: no loop, and no procedure.
    set xdc [interp create -safe]
    foreach command [$xdc eval info commands] { $xdc hide $command }
    foreach command {set_property get_ports get_pins get_clocks create_clock set_clock_groups} {
        $xdc alias $command $command
    }
    foreach name $::constraints { $xdc eval [read [open $name]] }
}

proc get_ports {name} {
    if {![info exists ::placed($name)]} { error "no port $name" }
    return $name
}
proc get_pins {path} {
    lassign [split $path /] cell pin
    if {![regexp "\\) $cell \\(\[^;\]*\\.$pin\\(" $::sources]} { error "no pin $path" }
    return $path
}
proc get_clocks {name args} {
    if {$name ne "-of_objects" && $name ni $::clocks} { error "no clock $name" }
    return [lindex [list $name {*}$args] end]
}
proc create_clock {-name name -period period port} {
    lappend ::clocks $name
    puts "clock $port $period"
}
proc set_clock_groups {kind args} {
    puts "groups $kind [lsearch -all -inline -not -exact $args -group]"
}
proc current_design {} { return design }
proc set_property {name value object} {
    if {$name eq "-dict"} { set ::placed($object) $value } else { puts "$object $name $value" }
}

foreach step {opt_design place_design phys_opt_design route_design} {
    proc $step {} "if {\$::env(FAILS) eq {$step}} { error {\[Place 30-640\] it is too large} }"
}
proc get_timing_paths {check} { return $::env([dict get {-setup SLACK -hold HOLD} $check]) }
proc get_property {name path} { return $path }

proc write {name text} {
    set file [open $name w]
    puts -nonewline $file $text
    close $file
}
proc report_utilization {-file name} {
    write $name "
| Slice LUTs                 |  1234 |     0 |          0 |     63400 |  1.95 |
|   LUT as Logic             |  1200 |     0 |          0 |     63400 |  1.89 |
| Slice Registers            |  2345 |     0 |          0 |    126800 |  1.85 |
| Block RAM Tile    |  3.5 |     0 |          0 |       135 |  2.59 |
|   RAMB36/FIFO*    |    1 |     0 |          0 |       135 |  0.74 |
| DSPs           |    9 |     0 |          0 |       240 |  3.75 |
"
}
proc report_timing_summary {-file name} {
    write $name "
| Design Timing Summary

    WNS(ns)      TNS(ns)  TNS Failing Endpoints      WHS(ns)      THS(ns)     WPWS(ns)     TPWS(ns)
    -------      -------  ---------------------      -------      -------     --------     --------
      $::env(SLACK)        0.000                      0        $::env(HOLD)        0.000        3.000        0.000

Slack (MET) :             7.100ns  (required time - arrival time)
  Source:                 link/leds/count_reg/C
                            (rising edge-triggered cell FDRE clocked by crystal)
  Destination:            link/leds/count_reg/D

Slack (MET) :             0.016ns  (arrival time - required time)
  Source:                 link/held_reg/C
  Destination:            link/held_reg/D

Slack (MET) :             $::env(SLACK)ns  (required time - arrival time)
  Source:                 link/core/core/x_reg/C
                            (rising edge-triggered cell FDRE clocked by unbuffered)
  Destination:            link/core/core/y_reg/D
"
}
proc write_bitstream {-force name} {
    foreach {port settings} [array get ::placed] {
        puts "port $port [dict get $settings PACKAGE_PIN] [dict get $settings IOSTANDARD]"
    }
    write $name "a bitstream"
}

if {[lrange $argv 0 2] ne {-mode batch -source}} { exit 2 }
if {[catch {source [lindex $argv 3]} message]} {
    puts "ERROR: $message"
    exit 1
}
