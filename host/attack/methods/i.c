#include "host/attack/method.h"

const rap_method rap_method_i = {
    .name = "i",
    .summary = "repeated sign steps: the loop with no other stage",
    .paper = "Kurakin et al., ICLR Workshop 2017",
};
