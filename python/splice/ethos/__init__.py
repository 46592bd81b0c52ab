"""The compiler of the ethos_u_sim vendor, over Arm's Vela."""
