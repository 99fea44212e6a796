// RUN: rlx-opt %s --split-input-file --verify-diagnostics -o /dev/null

// expected-error @below {{a site needs a name}}
#nameless_site = #rlx.site<"">

// -----
// expected-error @below {{expected a count and a size from 1 to}}
#empty_part = #rlx.part<"heads", 0, 4>

// -----
// expected-error @below {{dim "width" is not an i64}}
#textual_dim = #rlx.model<name = "m", type = "t", dims = {width = "8"}>

// -----
// expected-error @below {{assumptions and warnings must be strings}}
#numeric_warning = #rlx.model<name = "m", type = "t", warnings = [1]>

// -----
// expected-error @below {{"rlx.version": expected an integer}}
module @textual_version attributes {rlx.version = "1"} {}

// -----
// expected-error @below {{"rlx.model": expected #rlx.model}}
func.func private @numeric_model() attributes {rlx.model = 1}

// -----
// expected-error @below {{"rlx.parallelism": expected #rlx.parallelism}}
func.func private @numeric_parallelism() attributes {rlx.parallelism = 1}

// -----
// expected-error @below {{"rlx.route": expected #rlx.route}}
func.func private @numeric_route() attributes {rlx.route = 1}

// -----
// expected-error @below {{"rlx.depends_on": expected the name of an open question}}
func.func private @numeric_dependence() attributes {rlx.depends_on = 1}

// -----
// expected-error @below {{"rlx.towers": expected a list of #rlx.tower}}
func.func private @numeric_tower() attributes {rlx.towers = [1]}

// -----
// expected-error @below {{"rlx.stored_size": expected #rlx.stored_size}}
func.func private @numeric_stored_size() attributes {rlx.stored_size = 1}

// -----
// expected-error @below {{"rlx.modle": unknown attribute; choose from: rlx.checkpoint}}
func.func private @misspelt_attribute() attributes {rlx.modle = 1}
