//! Small vectors and matrices. The expected values follow from the definitions.

use kernelsmith::prelude::*;
use kernelsmith_kernels::small::{Matrix, Vector};

use crate::{row, values};

#[test]
fn vectors_have_operators_and_products() {
    #[elementwise]
    fn each(a: Vector<i32, 3>, b: Vector<i32, 3>) -> [Vector<i32, 3>; 5] {
        let mut changed = a;
        changed += b;
        changed *= 6;
        changed -= Vector::splat(a.dot(b));
        changed /= 2;
        [a + b * 2, -a - b / 2, a.cross(b), a.component_mul(b) + Vector::ZERO, changed]
    }
    let expected = [[9, 12, -9], [-3, -4, 0], [-27, 18, -3], [4, 10, -18], [17, 23, -7]].map(Vector);
    assert_eq!(values(each::on(&row(&[Vector([1, 2, 3])]), Vector([4, 5, -6]))), [expected]);
}

#[test]
fn float_vectors_have_lengths_and_cannot_fault() {
    #[elementwise]
    fn each(v: Vector<f32, 2>) -> [Vector<f32, 2>; 2] {
        [v.normalized(), v.length() * v + 0.5 * Vector::splat(v.length_squared())]
    }
    let vectors = row(&[Vector([3.0, -4.0])]);
    assert_eq!(values(each::on(&vectors)), [[Vector([0.6, -0.8]), Vector([27.5, -7.5])]]);
    assert!(!each::on(&vectors).cuda_source().unwrap().contains("fault"));
}

#[test]
fn matrices_multiply_by_rows_and_columns() {
    #[elementwise]
    fn each(a: Matrix<i64, 2, 3>, v: Vector<i64, 3>) -> [Matrix<i64, 2, 2>; 3] {
        let (square, image) = (a * a.transposed(), a * v);
        let mut rest = -square + Matrix::identity() * square.trace();
        rest -= Matrix::ZERO - square / 7;
        [square, Matrix::outer(image, Vector([1, 10])), rest]
    }
    let expected = [[[14, 32], [32, 77]], [[-2, -20], [1, 10]], [[79, -28], [-28, 25]]].map(Matrix);
    assert_eq!(values(each::on(&row(&[Matrix([[1, 2, 3], [4, 5, 6]])]), Vector([3, -1, -1]))), [expected]);
}

#[test]
fn a_singular_matrix_has_no_inverse() {
    #[elementwise]
    fn of_two(m: Matrix<f32, 2, 2>) -> Option<Matrix<f32, 2, 2>> {
        m.inverse()
    }
    #[elementwise]
    fn of_three(m: Matrix<f64, 3, 3>) -> Option<Matrix<f64, 3, 3>> {
        Some(m.determinant() * m.inverse()?)
    }
    let twos = row(&[Matrix([[1.0, 2.0], [3.0, 4.0]]), Matrix([[1.0, 2.0], [2.0, 4.0]])]);
    assert_eq!(values(of_two::on(&twos)), [Some(Matrix([[-2.0, 1.0], [1.5, -0.5]])), None]);
    let threes = row(&[Matrix([[2.0, 4.0, 6.0], [0.0, 1.0, 4.0], [5.0, 6.0, 0.0]]), Matrix([[1.0; 3]; 3])]);
    let adjugate = Matrix([[-24.0, 36.0, 10.0], [20.0, -30.0, -8.0], [-5.0, 8.0, 2.0]]);
    assert_eq!(values(of_three::on(&threes)), [Some(adjugate), None]);
}
