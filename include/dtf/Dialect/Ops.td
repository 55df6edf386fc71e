// The whole dialect, by family.

include "dtf/Dialect/Attributes.td"
include "dtf/Dialect/InstructionBase.td"

include "dtf/Dialect/ElementwiseOps.td"
include "dtf/Dialect/ShapeOps.td"
include "dtf/Dialect/SlicingOps.td"
include "dtf/Dialect/MathOps.td"
include "dtf/Dialect/WindowOps.td"
include "dtf/Dialect/EpilogueOps.td"
include "dtf/Dialect/StateOps.td"
include "dtf/Dialect/ListOps.td"
include "dtf/Dialect/SharedOps.td"
include "dtf/Dialect/MeetingOps.td"
include "dtf/Dialect/StorageOps.td"
include "dtf/Dialect/ControlOps.td"
include "dtf/Dialect/TrainingOps.td"
include "dtf/Dialect/PlanOps.td"
