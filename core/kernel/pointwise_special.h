/* Special functions of one element that neither libm nor SLEEF has. They work in a wider type, so
 * that rounding the result is nearly their whole error. */
#ifndef TD_KERNEL_POINTWISE_SPECIAL_H
#define TD_KERNEL_POINTWISE_SPECIAL_H

double td_erfinv(double x);

/* Derivative number `order` of digamma. NaN unless `order` is a whole number from 0. The time is
 * bounded whatever the arguments are. */
long double td_polygamma(double order, double x);

#endif
